"""OSIE and Scene, two public sets of gaze on stills, as the trials of a study.

Both keep their images in `stimuli/` and their gaze in `eye/fixations.mat`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from salfuse.io.gaze.trial import Track, Trial
from salfuse.io.image_sets.image_set import FROM_DURATIONS
from salfuse.io.image_sets.published import is_osie, nus_viewings

_SEEN = "The tempsal map was trained on most of this set, so scores with it are not held out."
_OSIE_NOTES = (
    f"OSIE has no onset times. They are {FROM_DURATIONS}, so its curves are approximate in time.",
    "OSIE lists observers by position within each image, so the same observer name on two images "
    "need not be the same person.",
)


def read_still_set(path: Path, cells: list[Any]) -> Iterator[Trial]:
    """`cells` are those of the variable `fixations`, column by column."""
    notes = (*_OSIE_NOTES, _SEEN) if is_osie(cells) else (_SEEN,)
    viewings = nus_viewings(path.absolute().parents[1], cells)
    for image, observer, x, y, onset_ms, duration_ms in viewings:
        if x.size or is_osie(cells):  # an empty cell of Scene is no viewing
            yield Trial(
                str(path),
                [Track(onset_ms, x, y, onset_ms + duration_ms)],
                observer=str(observer),
                stimulus=image,
                playback_ms=(0.0,),
                positions="video_px",
                notes=notes,
            )
