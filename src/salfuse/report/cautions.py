"""What a reader should distrust in any result of a study, for the front page."""

from collections.abc import Sequence

import pandas as pd

from salfuse._utils.wording import percent
from salfuse.report.flags import AGAINST_OTHERS, AGAINST_VIDEO
from salfuse.report.headlines import Caution

SYNTHETIC = (
    "This study is synthetic: its videos are drawn and its observers are simulated from known "
    "weights. It tests the method, and says nothing about how people look."
)
MADE_UP, MUCH_LOST = "these data are synthetic", "much gaze is lost"
MISALIGNED = "gaze and video may not line up"
SOME_SHIFTED = "some observers' gaze may be shifted or late"
_MUCH_LOSS = 0.25


def note_cautions(notes: Sequence[str]) -> list[Caution]:
    """Pick out of a report's notes those that put its numbers in doubt."""
    kinds = {
        SYNTHETIC: (MADE_UP, 0),
        AGAINST_VIDEO: (MISALIGNED, 0),
        AGAINST_OTHERS: (SOME_SHIFTED, 2),
    }
    return [
        Caution(clause=clause, details=details, gravity=gravity)
        for opening, (clause, gravity) in kinds.items()
        if (details := [note for note in notes if note.startswith(opening)])
    ]


def loss_cautions(quality: pd.DataFrame) -> list[Caution]:
    """`quality` has a row for each viewing."""
    if not (loss := quality["data_loss"][quality["dropped"] == ""].mean()) >= _MUCH_LOSS:
        return []
    detail = (
        f"The viewings that are used have no gaze in {percent(loss)} of their frames. Results "
        "cannot know where people looked then."
    )
    return [Caution(clause=MUCH_LOST, details=[detail], gravity=2)]
