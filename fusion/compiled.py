"""Compiling sums that may be reordered for speed, yet give the same digits in every process.

numba optimises a called function again inside each caller, and which copy runs depends on whether
it was loaded from the cache. Reordered sums would then round differently on a first run. So only
functions that Python calls are `vectorised`, and the helpers that sum for them are `inlined`.
"""

from numba import njit

vectorised = njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
inlined = njit(inline="always")
