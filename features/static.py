"""The static map: luminance contrast by orientation and frequency (Marat and others, 2009)."""

from functools import lru_cache

import cv2
import numpy as np
import scipy.fft

from salfuse.features.extractor import Maps
from salfuse.features.video.footage import Footage

_FREQUENCIES = (1 / 32, 1 / 16, 1 / 8, 1 / 4)
"""In cycles a pixel of the grey frames."""
_BANDWIDTH = 0.3264
"""A filter's sigma over its frequency."""
_ANGLES = np.radians(np.arange(0, 180, 30))
_CELL_PX = (8, 4, 2, 2)
"""How finely each band's energy is sampled: low bands vary slowly."""
_BATCH = 8


class Static:
    """A retina, 6 x 4 Gabor filters, short and long interactions, and normalisation."""

    key = "static 1"

    def __call__(self, footage: Footage) -> Maps:
        bank, gray = _bank(footage.gray.shape[1:]), footage.gray
        values = np.concatenate(
            [bank(gray[at : at + _BATCH]) for at in range(0, len(gray), _BATCH)]
        )
        return Maps(footage.frames, values, {"maximum": values.max(axis=(1, 2))})


class _Band:
    """The six filters of one frequency, applied to just the part of the spectrum they pass."""

    def __init__(self, shape: tuple[int, int], frequency: float, cell_px: int) -> None:
        self.shape = (max(2, round(shape[0] / cell_px)), max(2, round(shape[1] / cell_px)))
        sigma = _BANDWIDTH * frequency
        self._filters = [
            (
                _inverse(shape[0], self.shape[0], frequency * np.sin(angle), sigma),
                _inverse(shape[1], self.shape[1], frequency * np.cos(angle), sigma),
            )
            for angle in _ANGLES
        ]
        self.butterflies = [_butterfly(angle, 0.5 / frequency / cell_px) for angle in _ANGLES]
        inhibition = 0.25 if frequency in (_FREQUENCIES[0], _FREQUENCIES[-1]) else 0.5
        ring = np.roll(np.eye(6), 1, axis=0) + np.roll(np.eye(6), -1, axis=0)
        self.rivalry = (np.eye(6) - inhibition * ring).astype(np.float32)

    def energy(self, spectra: np.ndarray) -> np.ndarray:
        """Return the squared modulus of the responses, (angles, frames, rows, columns)."""
        energy = np.empty((6, len(spectra), *self.shape), np.float32)
        for index, ((rows, down), (columns, across)) in enumerate(self._filters):
            passed = down @ spectra[:, rows, columns]
            response = (passed.reshape(-1, passed.shape[-1]) @ across.T).view(np.float32)
            np.square(response, out=response)
            np.add(
                response[:, ::2], response[:, 1::2], out=energy[index].reshape(-1, self.shape[1])
            )
        return energy


class _Bank:
    def __init__(self, shape: tuple[int, int]) -> None:
        self._bands = [_Band(shape, *band) for band in zip(_FREQUENCIES, _CELL_PX, strict=True)]
        self._grid = self._bands[-1].shape
        self._frame_border, self._grid_border = _border(shape), _border(self._grid)

    def __call__(self, gray: np.ndarray) -> np.ndarray:
        contrast = np.array([_retina(frame) for frame in gray]) * self._frame_border
        spectra = scipy.fft.fftshift(scipy.fft.fft2(contrast), axes=(1, 2))
        energies = [band.energy(spectra) for band in self._bands]
        total = np.zeros((len(gray), *self._grid), np.float32)
        for index, (band, own) in enumerate(zip(self._bands, energies, strict=True)):
            # Short interactions: adjacent orientations inhibit, adjacent frequencies excite.
            maps = (band.rivalry @ own.reshape(6, -1)).reshape(own.shape)
            for other in (index - 1, index + 1):
                if 0 <= other < len(energies):
                    maps += 0.5 * _resized(energies[other], band.shape)
            total += _resized(_normalised_sum(_contours(maps, band.butterflies)), self._grid)
        return total * self._grid_border


_bank = lru_cache(maxsize=8)(_Bank)


def _retina(frame: np.ndarray) -> np.ndarray:
    """Return the parvocellular output: photoreceptors less horizontal cells."""
    receptors = cv2.GaussianBlur(frame.astype(np.float32), (3, 3), 1 / np.pi)
    return receptors - cv2.GaussianBlur(receptors, (7, 7), float(np.hypot(0.8, 0.94)))


def _border(shape: tuple[int, int]) -> np.ndarray:
    return np.outer(*(1 - np.linspace(-1, 1, side) ** 8 for side in shape)).astype(np.float32)


def _inverse(size: int, samples: int, centre: float, sigma: float) -> tuple[slice, np.ndarray]:
    """Along one axis: the frequencies that a filter passes, and their filtered inverse DFT."""
    frequencies = scipy.fft.fftshift(scipy.fft.fftfreq(size))
    passed = np.flatnonzero(np.abs(frequencies - centre) <= max(2.6 * sigma, 1 / size))
    frequencies, at = frequencies[passed], (np.arange(samples) + 0.5) * size / samples - 0.5
    gain = np.exp(-0.5 * ((frequencies - centre) / sigma) ** 2) / size
    matrix = gain * np.exp(2j * np.pi * np.outer(at, frequencies))
    return slice(passed[0], passed[-1] + 1), matrix.astype(np.complex64)


def _butterfly(angle: float, radius: float) -> np.ndarray:
    """Return the long-interaction kernel: lobes that excite along a contour and inhibit across."""
    side, fine = 2 * int(np.ceil(radius)) + 1, 16
    y, x = (np.mgrid[: side * fine, : side * fine] + 0.5) / fine - side / 2
    # A contour runs at right angles to its filter's wave vector.
    off_contour = np.abs((np.arctan2(y, x) - angle) % np.pi - np.pi / 2)
    distance, in_lobe = np.hypot(x, y), off_contour < np.radians(15)
    along = np.where(in_lobe & (distance <= radius), np.cos(6 * off_contour), 0)
    across = np.where(distance <= radius / 2, np.cos(1.2 * (np.pi / 2 - off_contour)).clip(0), 0)
    kernel = along / along.sum() - 0.2 * across / across.sum()
    return (kernel.reshape(side, fine, side, fine).sum(axis=(1, 3)) / kernel.sum()).astype(
        np.float32
    )


def _contours(maps: np.ndarray, butterflies: list[np.ndarray]) -> np.ndarray:
    """Filter each orientation's frames in one call, as a tall image with gaps between them."""
    angles, frames, rows, columns = maps.shape
    spaced = np.zeros((angles, frames, rows + len(butterflies[0]) // 2, columns), np.float32)
    spaced[:, :, :rows] = maps
    for index, (tall, kernel) in enumerate(zip(spaced, butterflies, strict=True)):
        filtered = cv2.filter2D(
            tall.reshape(-1, columns), -1, kernel, borderType=cv2.BORDER_CONSTANT
        )
        maps[index] = filtered.reshape(tall.shape)[:, :rows]
    return maps


def _normalised_sum(maps: np.ndarray) -> np.ndarray:
    """Scale each map to 0..1, favour those with few peaks, drop the lowest fifth, and add them."""
    flat = maps.reshape(*maps.shape[:2], -1)
    low, high, mean = flat.min(axis=2), flat.max(axis=2), flat.mean(axis=2)
    # An energy this small is the rounding noise of a blank frame.
    span = np.where(high - low > 1e-4, high - low, np.inf)
    gain = ((high - mean) / span) ** 2 / (0.8 * span)
    flat -= (low + 0.2 * (high - low))[..., None]
    np.maximum(flat, 0, out=flat)
    return np.einsum("af,afc->fc", gain, flat).reshape(maps.shape[1:])


@lru_cache(maxsize=64)
def _resampling(old: int, new: int) -> np.ndarray:
    method = cv2.INTER_AREA if new < old else cv2.INTER_LINEAR
    return cv2.resize(np.eye(old, dtype=np.float32), (old, new), interpolation=method)


def _resized(maps: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    rows, columns = maps.shape[-2:]
    if (rows, columns) == shape:
        return maps
    across = maps.reshape(-1, columns) @ _resampling(columns, shape[1]).T
    return _resampling(rows, shape[0]) @ across.reshape(*maps.shape[:-1], shape[1])
