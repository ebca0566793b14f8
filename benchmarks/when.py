"""Do lags, onsets and the measures of trials keep their 5%, and find a delay that is there?

    python benchmarks/when.py DATA [--pools office pictures] [--rows NAME ...] [--keep FILE]

DATA holds the study `office`, whose gaze is real and whose events are its cuts. `pictures` is a
simulated looking-while-listening study. Each study draws 60 different observers, and changes
one group. The methods were worked out with `--develop`, which uses other seeds.
With `--keep`, every study's results are added to a file, and those in it are not made again.
"""

import argparse
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from referee_studies import POOR, Change, Pool

import salfuse
from salfuse._utils.workers import Workers, one_thread
from salfuse.analysis.groups.design import Design, Question, make_design
from salfuse.analysis.groups.scores import Scores
from salfuse.analysis.groups.timing import lags, onsets
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.analysis.observers.regions import Regions, showing
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.maps.plan import plan_study
from salfuse.stats.permutations import ALPHA
from salfuse.stats.term_tests import TermTests
from salfuse.study.events.locking import locked_to

OBSERVERS, TRIALS, PERMUTATIONS, DRAWS, DELAY_MS = 60, 16, 199, 3, 250
NAMES = ("preference", "latency", "switching", "visits", "visit_ms")
_NUMBERS = ["difference", "low", "high", "p"]
ROWS = {
    "none": Change(),
    "small": Change(small=True),
    "poor": Change(offset=0.6, error=0.7, spread=0.6),
    "lost": Change(lost=0.4),
    "gaps": Change(),
    "noise": Change(noise=0.7),
    "infants": Change(**POOR, noise=0.3, small=True),
    "delay": Change(),
    "lag": Change(),
}


def office(data: Path) -> tuple[Any, str]:
    """After each cut, the target is the largest face, and the distractor the next."""
    study = salfuse.read_study(data / "office" / "study.toml")
    regions, rows = Regions(plan_study(study, "face"), Workers(1)), []
    faces = {m.id: regions.area("office", m) for m in regions.members("office", "face")}
    for cut in regions.cuts["office"]:
        frame = min(cut + 6, study.clips[0].frames - 1)
        sizes = {
            name: area[0][0].take(area[0][1][[frame]]).sizes.prod()
            for name, area in faces.items()
            if showing(area)[frame]
        }
        roles = [*sorted(sizes, key=sizes.__getitem__, reverse=True), "", ""][:2]
        rows.append(("office", study.clips[0].times_ms[cut], "cut", *roles))
    events = pd.DataFrame(rows, columns=["clip", "time_ms", "event", "target", "distractor"])
    return _locked(study, events.query("time_ms > 0 and target != ''")), "face"


def pictures(_: Path) -> tuple[Any, str]:
    tables = picture_tables(240)
    events = tables.pop("events")
    return _locked(salfuse.make_study(**tables, video_width_deg=30), events, 2000), "center"


def picture_tables(observers: int) -> dict[str, pd.DataFrame]:
    """Looks alternate between two pictures until, mostly, a word draws them to its own."""
    random, times_ms, tables = np.random.default_rng(0), np.arange(80) * 40.0, []
    speeds, accuracies = random.normal(0, 0.2, observers), random.beta(8, 2, observers)
    for trial in range(TRIALS):
        ends_ms = np.cumsum(random.gamma(4, 90, (20, observers)), axis=0) - 500
        fixation = (times_ms[:, None, None] >= ends_ms).sum(axis=1), np.arange(observers)
        sides = np.cumsum(random.random(ends_ms.shape) < 0.4, axis=0) + random.integers(
            2, size=observers
        )
        x = np.where(random.random(ends_ms.shape) < 0.12, 15, 7 + 16 * (sides % 2))[fixation]
        reacts_ms = 800 + 500 * np.exp(speeds + random.normal(0, 0.35, observers))
        follows = (times_ms[:, None] > reacts_ms) & (random.random(observers) < accuracies)
        x = np.where(follows, 7 + 16 * (trial % 2), x)
        across, down = (each[fixation] for each in random.normal(0, 1.1, (2, *ends_ms.shape)))
        frame, observer = np.indices(x.shape)
        columns = {
            "frame": frame,
            "observer": observer,
            "x": 10 * (x + across),
            "y": 100 + 10 * down,
        }
        tables.append(
            pd.DataFrame({k: v.ravel() for k, v in columns.items()}).assign(clip=f"c{trial}")
        )
    clips = pd.DataFrame({"clip": [f"c{trial}" for trial in range(TRIALS)]})
    boxes = pd.DataFrame(
        {"name": ["left", "right"], "x": [30, 190], "y": 60, "width": 80, "height": 80}
    )
    roles = {
        "target": ["left", "right"] * (TRIALS // 2),
        "distractor": ["right", "left"] * (TRIALS // 2),
    }
    return {
        "clips": clips.assign(width=300, height=200, frames=len(times_ms), fps=25),
        "gaze": pd.concat(tables),
        "areas": boxes,
        "events": clips.assign(time_ms=800.0, event="word", **roles),
    }


def _locked(study: Any, events: pd.DataFrame, after_ms: float = 1600) -> Any:
    window = {"clock": "event", "before_ms": 600, "after_ms": after_ms}
    analysis = study.settings.analysis.model_copy(update=window)
    settings = study.settings.model_copy(update={"analysis": analysis})
    return locked_to(replace(study, settings=settings), events)


class Studies(Pool):
    def __init__(self, study: Any, features: str) -> None:
        super().__init__(study, study.viewings["observer"].unique().tolist(), OBSERVERS)
        self.plan = plan_study(study, features)
        self.regions = Regions(self.plan, Workers(1))
        self.frame_ms = study.clips[0].duration_ms / study.clips[0].frames

    def gaze(self, change: Change, seed: int, row: str) -> StudyGaze:
        random = np.random.default_rng(seed)
        # Somebody drawn twice would agree with themselves, and make a lag look sharper than it is.
        people = random.permutation(self._points[0].shape[1])[: self.size]
        changed = np.arange(self.size) < self.size // (5 if change.small else 2)
        gaze = self._gaze(self._study(change, people, changed, random), row == "delay")
        for clip in gaze.clips.values() if row == "gaps" else ():
            # A third of the gaze is lost in gaps of 400 ms, which begin at any moment.
            frames, viewings = clip.positions.x.shape
            blocks = (clip.edges_ms[:-1, None] / 400 + random.random(viewings)).astype(int)
            is_lost = random.random((frames, viewings))[blocks, np.arange(viewings)] < 1 / 3
            for values in clip.positions[:2]:
                values[is_lost & changed] = np.nan
        return gaze

    @cached_property
    def true_differences(self) -> dict[str, float]:
        """What the delay does to each measure, with everybody in both groups."""
        gaze = self._gaze(self.twins(Change(), 0), is_delayed=True)
        design = make_design(gaze.study, Question("group"))
        found = {name: judged(gaze, design, name) for name in ("dwell", *NAMES)}
        onsets_ms = {f"onset, {n}": found[n]["onset_difference"] for n in ("dwell", "preference")}
        return onsets_ms | {name: found[name]["difference"] for name in NAMES}

    def _gaze(self, study: Any, is_delayed: bool) -> StudyGaze:
        gaze = StudyGaze(study, self.plan, Workers(1))
        vars(gaze.trials)["regions"] = self.regions
        is_changed, frames = (
            study.viewings["group"].to_numpy() == "a",
            round(DELAY_MS / self.frame_ms),
        )
        for name, clip in gaze.clips.items() if is_delayed else ():
            # Gaze stays where it was for a while after each event, and catches up at the end.
            since_ms = gaze.clocks[name].middles_ms(slice(None))
            late = np.where(since_ms >= 0, np.minimum(since_ms // self.frame_ms + 1, frames), 0)
            shown = np.arange(len(late)) - late.astype(int)
            for values in clip.positions[:2]:
                values[:, is_changed[clip.viewings]] = values[shown][:, is_changed[clip.viewings]]
        return gaze


def judged(gaze: StudyGaze, design: Design, name: str) -> dict[str, float]:
    """Run the tests behind `salfuse.compare`. The estimate is that of looks to the target."""
    scores = Scores(gaze, MEASURES[name], design, DRAWS)
    (term,), features = scores.design.tested, len(scores.features)
    found = {}
    if name != "dwell":
        items = scores.whole(term)
        options = PERMUTATIONS, 0, 0, items.rival, scores.has_few_trials
        effects = TermTests(term, items.matched, features, *options).overall
        first = effects[-1 if name == "switching" else 0]
        low, high = first.interval
        found = {"p": np.fmin.reduce([e.p_corrected for e in effects]), "low": low, "high": high}
        found["difference"] = first.estimate.value
    if name in ("dwell", "preference"):
        return found | {f"onset_{k}": v for k, v in _first(onsets(scores)[0]).items()}
    return found


def _first(timing: pd.DataFrame) -> dict[str, float]:
    first = timing[timing["feature"].isin(["target", "gaze"])]
    ends = first[["difference_ms", "low", "high"]].mean().set_axis(["difference", "low", "high"])
    return {**ends, "p": timing["p"].min()}


def study_results(studies: Studies, row: str, seed: int) -> pd.DataFrame:
    truths, found = studies.true_differences if row == "delay" else {}, []
    lag_ms = round(100 * (1 + seed % 12) / studies.frame_ms) * studies.frame_ms * (row == "lag")
    gaze = studies.gaze(replace(ROWS[row], lag_ms=lag_ms), seed, row)
    design = make_design(gaze.study, Question("group"))
    if row != "delay":
        found.append(_first(lags(gaze, design)[0]) | {"what": "lag"})
    for name in () if row == "lag" else ("dwell", *NAMES):
        result = judged(gaze, design, name)
        if onset := {k[6:]: v for k, v in result.items() if k.startswith("onset_")}:
            found.append(onset | {"what": f"onset, {name}"})
        if "p" in result:
            found.append(result | {"what": name})
    table = pd.DataFrame(found, columns=["what", *_NUMBERS]).astype(dict.fromkeys(_NUMBERS, float))
    return table.assign(truth=table["what"].map(truths | {"lag": lag_ms}).fillna(0))


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """Return the percentages of studies that find, that have an estimate, and that cover."""
    errors, known = table["difference"] - table["truth"], table["difference"].notna()
    covers = table["truth"].between(table["low"], table["high"]).where(errors.notna()).astype(float)
    shares = table.assign(found=100 * (table["p"] <= ALPHA), known=100 * known, covers=100 * covers)
    means = (
        shares.assign(bias=errors)
        .groupby("what")[["found", "known", "covers", "bias", "truth"]]
        .mean()
    )
    return means.assign(worst=errors.abs().groupby(table["what"]).max())


def main() -> None:
    pools = {"office": office, "pictures": pictures}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pools", nargs="+", choices=pools, default=list(pools))
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--keep", type=Path)
    options, keys = parser.parse_args(), ["pool", "row", "seed"]
    is_kept = options.keep and options.keep.exists()
    done = dict(iter(pd.read_csv(options.keep).groupby(keys))) if is_kept else {}
    with one_thread():
        for pool in options.pools:
            studies = Studies(*pools[pool](options.data))
            for row in options.rows:
                first = 1000 * list(ROWS).index(row) + (0 if options.develop else 300_000)
                asked = [(pool, row, first + number) for number in range(options.studies)]
                for key in (key for key in asked if key not in done):
                    labels = dict(zip(keys, key, strict=True))
                    done[key] = study_results(studies, *key[1:]).assign(**labels)
                    if options.keep:
                        is_new = not options.keep.exists()
                        done[key].to_csv(options.keep, mode="a", header=is_new, index=False)
                table = summary(pd.concat([done[key] for key in asked], ignore_index=True))
                print(f"\n{pool}, {row}\n{table.round(2).to_string()}", flush=True)


if __name__ == "__main__":
    main()
