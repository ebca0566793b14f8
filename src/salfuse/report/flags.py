"""A study's alignment in words, for the page of a check and the notes of other reports."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from salfuse.quality.alignment import Alignment, Verdict
from salfuse.study.config import Correction
from salfuse.study.dataset import Dataset

AGAINST_OTHERS, AGAINST_VIDEO = "Against the others", "Against the video"


@dataclass(frozen=True, eq=False)
class Findings:
    """What a check of a study found.

    Attributes
    ----------
    quality : pandas.DataFrame
        A row for each viewing, as in `data_quality.csv`.
    alignment : pandas.DataFrame
        A row for the study, each clip and each observer, as in `alignment.csv`.
    flags : list of str
        The likely misalignments in words, each with the setting that would correct it.
    notes : list of str
        What else a reader should know.
    """

    quality: pd.DataFrame
    alignment: pd.DataFrame
    flags: list[str]
    notes: list[str]

    def summary(self) -> str:
        """Return the findings in a few lines."""
        used = self.quality[self.quality["dropped"] == ""]
        loss = (
            f"{len(used):,} of {len(self.quality):,} viewings are used. Their mean data loss is "
            f"{used['data_loss'].mean():.1%}, and {used['off_frame'].mean():.1%} of their gaze is "
            "off the picture."
        )
        measured = len(self.alignment) > 0
        verdict = "No misalignment is flagged." if measured else "Alignment is not measured."
        return "\n".join([loss, *(self.flags or [verdict])])


def findings(study: Dataset, alignment: Alignment, notes: Sequence[str] = ()) -> Findings:
    """Put a study's alignment into words. Nothing is drawn."""
    verdicts = list(map(Verdict._make, alignment.table.itertuples(index=False)))
    table = alignment.table.drop(columns=["shift_flagged", "lag_flagged"])
    table["flag"] = [_flag(each) for each in verdicts]
    table["remedy"] = [_remedy(each, verdicts[0], study) for each in verdicts]
    flags = [
        _sentence(*row) for row in table[["level", "name", "flag", "remedy"]].to_numpy() if row[2]
    ]
    return Findings(study.quality, table, flags, [*study.notes, *notes])


def _flag(verdict: Verdict) -> str:
    faults = [_place(verdict.right_deg, verdict.down_deg)] if verdict.shift_flagged else []
    faults += [_time(verdict.lag_ms)] if verdict.lag_flagged else []
    return " and ".join(f"about {fault}" for fault in faults)


def _place(right_deg: float, down_deg: float) -> str:
    right_deg, down_deg = (round(2 * deg) / 2 for deg in (right_deg, down_deg))
    ways = (right_deg, "too far right", "too far left"), (down_deg, "too low", "too high")
    return ", ".join(
        f"{abs(deg):g} degree{'s' if abs(deg) != 1 else ''} {more if deg > 0 else less}"
        for deg, more, less in ways
        if deg
    )


def _time(lag_ms: float) -> str:
    return f"{abs(lag_ms):.0f} ms {'late' if lag_ms > 0 else 'early'}"


def _remedy(verdict: Verdict, first: Verdict, study: Dataset) -> str:
    """Return the settings that undo a flag, counting what the study corrects already."""
    if not _flag(verdict):
        return ""
    # Corrections add up, so a clip's own would move it twice.
    if verdict.level == "clip" and first.level == "study" and _flag(first):
        return "correct the whole study first, then check again"
    # On a moving target a shift mimics a lag, and the reverse; the better fit is the likelier.
    lag_is_better = verdict.lag_flagged and verdict.lagged_nss > verdict.shifted_nss
    is_shift = verdict.shift_flagged and not lag_is_better
    errors = (verdict.right_deg, verdict.down_deg, 0) if is_shift else (0, 0, verdict.lag_ms)
    so_far = study.corrections.get((verdict.level, verdict.name), Correction()).moves
    form = "{} = {:.10g}" if verdict.level == "study" else "the column {} to {:.10g}"
    settings = " and ".join(
        form.format(name, moved - error)
        for name, moved, error in zip(Correction.model_fields, so_far, errors, strict=True)
        if error
    )
    if verdict.level == "study":
        return f"set {settings} under [recording]"
    return f"set {settings} in this {verdict.level}'s row of the {verdict.level}s table"


def _sentence(level: str, name: str, flag: str, remedy: str) -> str:
    if level == "observer":
        found = f"{AGAINST_OTHERS}, observer {name!r} seems {flag}."
        return f"{found} If the calibration or the onsets are at fault, {remedy}."
    whose = "the whole study" if level == "study" else f"clip {name!r}"
    found = f"{AGAINST_VIDEO}, the gaze of {whose} seems {flag}."
    return f"{found} If the video's place on the screen or its onset is at fault, {remedy}."


def with_places_and_times(table: pd.DataFrame) -> pd.DataFrame:
    """Add where and when the gaze lies, seen from its best fit: a sign can be read both ways."""
    ways = ("right", "left"), ("low", "high")
    places = (
        ", ".join(
            f"{abs(deg):.1f}°\N{NO-BREAK SPACE}{names[deg < 0]}"
            for deg, names in zip(shift, ways, strict=True)
            if round(deg, 1)
        )
        for shift in table[["right_deg", "down_deg"]].to_numpy(float).tolist()
    )
    return table.assign(
        place=[place or "in place" for place in places],
        time=[_time(lag_ms) if lag_ms else "on time" for lag_ms in table["lag_ms"]],
    )
