"""A clip's maps as plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse._utils.workers import Workers
from salfuse.maps.own import OwnMap
from salfuse.maps.plan import plan_study, planned_maps
from salfuse.maps.speakers import find_speakers
from salfuse.study.dataset import Dataset


@checked
def clip_maps(
    study: Dataset,
    clip: str,
    features: str | Sequence[str] = "paper",
    *,
    frames: Sequence[int] | None = None,
    maps: Mapping[str, OwnMap] | None = None,
    cache: str | Path | None = None,
    device: str = "auto",
) -> dict[str, np.ndarray]:
    """Return a clip's feature maps as arrays.

    Parameters
    ----------
    study : Dataset
        From `read_study` or `make_study`.
    clip : str
        The clip's name.
    features : str or list of str
        A set such as `paper` or `conversation`, or names and sets. `uniform` is added.
    frames : list of int, optional
        Consecutive frames, counted from 0, to limit the work and the memory. The default is all.
    maps : dict, optional
        Your own maps by name: each a path, a function of an RGB frame, or arrays by clip.
    cache : path, optional
        The folder that keeps computed maps.
    device : str
        Where a network runs, if a map needs one: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.

    Returns
    -------
    dict of numpy.ndarray
        For each feature, (frames, rows, columns) over the clip's picture, without black bars. A
        frame's map sums to 1, or is all 0 where the map is absent.

    Examples
    --------
    >>> import salfuse
    >>> _ = salfuse.synthetic_study("for-maps", clips=2, observers=4, seconds=1)
    >>> study = salfuse.read_study("for-maps/study.toml")
    >>> maps = salfuse.clip_maps(study, study.clips[0].name, "center", frames=range(5))
    >>> list(maps), maps["center"].shape
    (['center', 'uniform'], (5, 36, 64))
    """
    chosen = [each for each in study.clips if each.name == clip]
    if not chosen:
        raise InputError(
            f"There is no clip {clip!r}; there are {some(c.name for c in study.clips)}."
        )
    wanted = range(chosen[0].frames)
    if frames is not None:
        wanted = wanted[frames[0] : frames[-1] + 1] if frames else range(0)
        if not wanted or list(wanted) != list(frames):
            raise InputError(f"frames must be consecutive, within range({chosen[0].frames}).")
    plan = plan_study(replace(study, clips=tuple(chosen)), features, maps, cache, device)
    return planned_maps(find_speakers(plan, Workers(1, None)), clip, wanted)
