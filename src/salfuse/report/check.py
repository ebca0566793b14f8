"""What `salfuse check` writes: tables, pictures and the page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.files import portable_name
from salfuse._utils.wording import counted, some
from salfuse._utils.workers import Task, Workers
from salfuse.analysis.observers.dwell import areas_table, mean_dwell
from salfuse.analysis.summaries import mean_quality
from salfuse.io.tables import write_table
from salfuse.quality.displacement import Profile
from salfuse.report.cautions import MISALIGNED, loss_cautions, note_cautions
from salfuse.report.findings import shot_counts
from salfuse.report.flags import Findings, with_places_and_times
from salfuse.report.headlines import Caution, Digest
from salfuse.report.page import write_page
from salfuse.study.areas.read import study_areas
from salfuse.study.dataset import Dataset
from salfuse.study.pseudonyms import LABELS, listed
from salfuse.study.read import gaze_table
from salfuse.viz.gaze import overlay_cost, plot_profile, write_overlay, write_stills
from salfuse.viz.style import save_figure

PAGE = "check.html"
FILES = (PAGE, "gaze.csv", "data_quality.csv", "alignment.csv")
_OVERLAYS = 3
_STILLS_ON_PAGE = 40
_PROFILE = (
    "How well all gaze fits the contrast, motion and faces of the videos, if it is taken to be "
    "misplaced or late. Aligned gaze peaks near the cross, and within about 300 ms after its frame."
)


@dataclass(frozen=True, eq=False)
class CheckReport:
    """The files of a check. They are written even for a study with `problems`, to show why."""

    study: Dataset
    problems: Sequence[str]
    overlays: Sequence[str]
    anonymous: bool

    def __post_init__(self) -> None:
        names = [clip.name for clip in self.study.clips]
        if unknown := [name for name in self.overlays if name not in (*names, "all")]:
            raise InputError(
                f"There is no clip {some(unknown)} to overlay; there are {some(names)}."
            )

    def write(
        self,
        folder: Path,
        found: Findings,
        profile: Profile | None,
        cuts: pd.DataFrame,
        workers: Workers,
    ) -> None:
        flagged = set(found.alignment.query("level == 'clip' and flag != ''")["name"])
        names = sorted((clip.name for clip in self.study.clips), key=lambda n: n not in flagged)
        every = "all" in self.overlays and "all" not in names
        quickest = sorted(self.study.clips, key=lambda c: (c.name not in flagged, overlay_cost(c)))
        filmed = names if every else self.overlays or [clip.name for clip in quickest[:_OVERLAYS]]
        stills = {name: folder / "frames" / f"{portable_name(name)}.jpg" for name in names}
        movies = {name: folder / "overlays" / f"{portable_name(name)}.mp4" for name in filmed}
        drawings = self._drawings(stills, movies)
        workers.run("Drawing gaze", drawings, partial(self._write_data, folder, found, profile))
        context = {
            "found": found,
            "alignment": with_places_and_times(found.alignment),
            "problems": self.problems,
            "anonymous": self.anonymous,
            "profile": profile and folder / "alignment.svg",
            "profile_caption": _PROFILE,
            "stills": dict(list(stills.items())[:_STILLS_ON_PAGE]),
            "movies": {name: path.name for name, path in movies.items()},
            "areas": mean_dwell(areas_table(self.study), ["feature"]),
            "margin_deg": self.study.design.area_margin_deg,
            "shots": _shots(cuts),
            "cuts": _cut_times(cuts),
            "means": {by: mean_quality(found.quality, by) for by in ("observer", "clip")},
        }
        write_page("check.html", folder / PAGE, context)
        self._digest(found, bool(profile)).save(folder, "check")

    def _digest(self, found: Findings, has_profile: bool) -> Digest:
        cautions = [*note_cautions([*found.flags, *found.notes]), *loss_cautions(found.quality)]
        if has_profile and len(found.alignment.query("level == 'study' and flag != ''")):
            drawn = {"figure": "alignment.svg", "caption": _PROFILE}
            cautions = [
                c.model_copy(update=drawn) if c.clause == MISALIGNED else c for c in cautions
            ]
        if self.problems:
            clause = "this study cannot be analysed yet"
            cautions.insert(0, Caution(clause=clause, details=list(self.problems), gravity=0))
        gist = found.summary().splitlines()[: 1 if found.flags else 2]
        return Digest(page=PAGE, title="Data check", gist=" ".join(gist), cautions=cautions)

    def _drawings(self, stills: dict[str, Path], movies: dict[str, Path]) -> list[Task[None]]:
        gaze, areas = self.study.gaze, study_areas(self.study)
        shown = [replace(c, video=None) if self.anonymous else c for c in self.study.clips]
        own = {c.name: {name: each[c.name] for name, each in areas.items()} for c in shown}
        return [
            Task(f"Clip {c.name!r}", partial(draw, c, gaze[c.name], own[c.name], paths[c.name]))
            for draw, paths in ((write_overlay, movies), (write_stills, stills))
            for c in shown
            if c.name in paths
        ]

    def _write_data(self, folder: Path, found: Findings, profile: Profile | None) -> None:
        if profile:
            save_figure(plot_profile(profile), folder / "alignment")
        if self.anonymous:
            gaze = listed(gaze_table(replace(self.study, viewings=self.study.viewings[LABELS])))
        else:
            gaze = gaze_table(self.study)
        write_table(gaze, folder / "gaze.csv")
        write_table(found.quality, folder / "data_quality.csv")
        write_table(found.alignment, folder / "alignment.csv")


def _shots(cuts: pd.DataFrame) -> list[str]:
    sentences, long = shot_counts(cuts["cuts"][~cuts["in_part"]]), cuts[cuts["in_part"]]
    if len(long):
        sentences.append(
            f"Of {some(long['clip'])}, only the start, middle and end are looked at, with "
            f"{counted(int(long['cuts'].sum()), 'cut')} there. The report of a run counts them all."
        )
    return sentences


def _cut_times(cuts: pd.DataFrame) -> pd.DataFrame:
    texts = [" ".join(f"{each:.0f}" for each in own) for own in cuts["times_ms"]]
    return cuts.assign(times_ms=texts)[cuts["cuts"] > 0]
