"""Does `compare` keep its 5%, and find what is there, on real gaze with a planted change?

    python benchmarks/referee.py DATA [--studies 200] [--rows NAME ...] [--sets NAME ...] --out CSV

DATA has a folder with a `study.toml` for each set. A row's studies are dealt to the sets in turn.
`--tests` chooses what is judged: `compare` on `weight` and `dwell`; the field's `usual` t test; a t
test on `measure`'s weights; and the promise of `power`. Rows with an effect get the first two only.
Each study's result is added to the CSV, and those that it has are not run again.
`referee_figure.py` draws them.

The method was worked out with `--develop`, which uses other seeds and other clips.
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from unittest.mock import patch
from zlib import crc32

import numpy as np
import pandas as pd
from referee_studies import POOR, TRACKING, Change, Pool, shortened
from scipy import stats

import salfuse
from salfuse._utils.workers import Workers, one_thread
from salfuse.analysis.groups.design import Question, make_design
from salfuse.analysis.groups.matching import matched_scores, recorded_scores
from salfuse.analysis.groups.power import Goal, power_table
from salfuse.analysis.groups.timing import lags
from salfuse.analysis.observers import dwell, weight
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.analysis.observers.observations import Observations
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.analysis.observers.tracking_quality import ObserverTracking
from salfuse.maps.components import ComponentMaps
from salfuse.maps.plan import plan_study
from salfuse.maps.stack import Stack
from salfuse.stats.permutations import ALPHA
from salfuse.stats.term_tests import TermTests
from salfuse.stats.terms import TermFit

PERMUTATIONS, DRAWS, TWINS = 199, 4, 20
SETS = ("office", "hevc", "faces", "billiards")
CLIPS = {  # to develop on, and to report
    "hevc": (
        ["Couple", "FourPeople", "KristenAndSara", "Simo", "Vidyo3", "Yan"],
        ["BasketballPass", "Female", "Johnny", "Male", "Vidyo1", "Vidyo4"],
    ),
    "billiards": ([f"clip_{n}" for n in (3, 4, 5)], [f"clip_{n}" for n in (7, 8, 9)]),
}
NULLS = TRACKING | {
    "lag": Change(lag_ms=200),
    "fewer clips": Change(clips="fewer"),
    "other clips": Change(clips="other"),
    "infants": Change(
        offset=0.9, error=1, noise=0.3, lost=0.4, lag_ms=150, clips="fewer", small=True
    ),
    "age: group": Change(lasting_by_age=0.3),
    "age: tracking": Change(error_by_age=1.5),
}
EFFECTS = {
    "lasting": Change(lasting=0.08),
    "brief": Change(brief=0.25),
    "lasting, poor": Change(lasting=0.16, **POOR),
    "brief, poor": Change(brief=0.5, **POOR),
    "body": Change(lasting=0.1, to="lower"),
    "body, poor": Change(lasting=0.2, to="lower", **POOR),
    "mouth": Change(lasting=0.4, to="mouth"),
    "other face": Change(lasting=0.2, to="other"),
    "other ball": Change(lasting=0.2, to="other"),
    "ahead": Change(lasting=0.2, to="ahead"),
    "ahead, poor": Change(lasting=0.3, to="ahead", **POOR),
}
ROWS = NULLS | EFFECTS


def sets_of(row: str) -> tuple[str, ...]:
    """Return the sets in which a row can be planted."""
    if "clips" in row:
        return "hevc", "billiards"
    if row in NULLS:
        return SETS
    if row.startswith(("ahead", "other ball")):
        return ("billiards",)
    # A ball has too little gaze to lose a measurable share of it otherwise.
    return ("office", "hevc") if row == "mouth" else ("office", "hevc", "faces")


class Referee:
    """One set of real gaze, with one list of maps."""

    def __init__(self, name: str, features: str, options: argparse.Namespace) -> None:
        study = salfuse.read_study(options.data / name / "study.toml")
        if name in CLIPS:
            study = shortened(study, CLIPS[name][not options.develop], 6000)
        viewings = study.viewings.query("group == 'TD'") if name == "office" else study.viewings
        observers = viewings["observer"].unique().tolist()
        if name == "billiards":
            features = "static,dynamic,center,ball_a,ball_b"
        self.plan = plan_study(study, features).with_margin(options.margin)
        self.pool = Pool(study, observers, min(40, len(observers)), self.plan)
        self.target = next(n for n in ("eyes", "ball_a", "face") if n in self.plan.features)
        self._scatters: dict[Change, float] = {}

    def gaze(self, study: Any, change: Change) -> StudyGaze:
        """The maps' scatter is slow to fit, and hardly varies, so a row keeps its first one."""
        gaze = StudyGaze(study, self.plan, Workers(1))
        if change not in self._scatters:
            self._scatters[change] = gaze.scatter_deg
        vars(gaze)["scatter_deg"] = self._scatters[change]
        return gaze

    @cache  # noqa: B019 - a referee lasts as long as the program
    def truth(self, change: Change, measure: str) -> float:
        """Return the effect's size on the target: everybody with it, less everybody without."""
        if not change.lasting:
            return np.nan if change.brief else 0.0
        sizes, index = [], MEASURES[measure].features(self.plan).index(self.target)
        for seed in range(TWINS):
            gaze = self.gaze(self.pool.twins(change, seed), Change())
            term = make_design(gaze.study, Question("group")).terms[0]
            features = len(MEASURES[measure].features(self.plan))
            fit = TermFit(term, recorded_scores(gaze, MEASURES[measure]), features)
            sizes.append(fit.curve(term.differences["a", "b"], fit.values.during()).value[0, index])
        return float(np.mean(sizes))


class Trial:
    """One study, and each test's verdict on it."""

    def __init__(self, referee: Referee, row: str, seed: int, change: Change | None = None) -> None:
        self.referee, self.row, self.seed, self.change = referee, row, seed, change or ROWS[row]
        self.gaze = referee.gaze(referee.pool.draw(self.change, seed), ROWS[row])

    @cached_property
    def design(self) -> Any:
        by = {"age: group": "group + age", "age: tracking": "age"}.get(self.row, "group")
        return make_design(self.gaze.study, Question(by))

    def weight(self) -> dict[str, float]:
        return self._compared("weight")

    def dwell(self) -> dict[str, float]:
        return self._compared("dwell")

    def usual(self) -> dict[str, float]:
        """The field's: a t test of each observer's dwell, as recorded."""
        return self._t_test("dwell")

    def measure(self) -> dict[str, float]:
        """What a user would do with `measure`'s weights."""
        return self._t_test("weight")

    def power(self) -> dict[str, float]:
        """Take this study as a pilot, and plant in another what is to be found 8 times in 10."""
        referee, features = self.referee, self.gaze.plan.features
        table = power_table(self.gaze, self.design, Goal(MEASURES["weight"], 0.8, 1000, None))
        smallest = table["smallest"][features.index(referee.target)]
        share = 0.16 * smallest / -referee.truth(Change(lasting=0.16), "weight")
        planned = Trial(referee, self.row, self.seed + 1, replace(self.change, lasting=share))
        effect = planned.tests("weight").overall[features.index(referee.target)]
        return {"whole": effect.p_corrected <= ALPHA, "estimate": smallest}

    def tests(self, name: str) -> TermTests:
        """Run the tests behind `salfuse.compare`. A lag is a finding, so it is taken out."""
        gaze, measure, balance, lags_ms = self.gaze, MEASURES[name], self.design.balance, None
        if self.change.lag_ms:
            lags_ms = lags(gaze, self.design)[1]
        matched = matched_scores(gaze, measure, balance, DRAWS, lags_ms)
        features, term = len(measure.features(gaze.plan)), self.design.terms[0]
        return TermTests(term, matched.clips, features, PERMUTATIONS, self.seed, 0, matched.rival)

    def _compared(self, name: str) -> dict[str, float]:
        tests, truth = self.tests(name), self.referee.truth(self.change, name)
        target = tests.overall[MEASURES[name].features(self.gaze.plan).index(self.referee.target)]
        low, high = target.interval
        return {
            "cluster": any(effect.p_corrected <= ALPHA for effect in tests.clusters),
            "whole": any(effect.p_corrected <= ALPHA for effect in tests.overall),
            "estimate": target.estimate.value,
            "low": low,
            "high": high,
            "truth": truth,
            "rival": target.rival.value,
        }

    def _t_test(self, name: str) -> dict[str, float]:
        gaze = self.gaze
        table = Observations(MEASURES[name], ObserverTracking(gaze, gaze.observers)).by_period()
        table = table[(table["period"] == "all") & (table["measure"] == name)]
        table = table[table["feature"] == self.referee.target].dropna(subset="value")
        about = gaze.viewings.iloc[table["viewing"]].assign(value=table["value"].to_numpy())
        about["value"] -= about.groupby("clip")["value"].transform("mean")
        people = about.groupby("observer").agg({"value": "mean", "group": "first", "age": "first"})
        if self.row == "age: tracking":
            p = stats.pearsonr(people["age"].astype(float), people["value"])[1]
            return {"whole": p <= ALPHA}
        if self.row == "age: group":  # age does matter there, so any user would allow for it
            x = np.column_stack([people["group"] == "a", people["age"].astype(float)])
            x, y = x - x.mean(axis=0), people["value"] - people["value"].mean()
            (effect, _), (squares,), *_ = np.linalg.lstsq(x, y)
            df = len(y) - 3
            se = np.sqrt(squares / df * np.linalg.inv(x.T @ x)[0, 0])
            return {"whole": 2 * stats.t.sf(abs(effect / se), df) <= ALPHA, "estimate": effect}
        a, b = (values for _, values in people.groupby("group")["value"])
        p = stats.ttest_ind(a, b, equal_var=False)[1]
        return {"whole": p <= ALPHA, "estimate": a.mean() - b.mean()}


@contextmanager
def maps_read_once() -> Iterator[None]:
    """Every study of a set has the same maps, so they are loaded, and blurred, only once."""

    def remembered(make: Callable[..., Any], key: Callable[..., Any], most: int) -> Any:
        kept: dict[Any, Any] = {}

        def recall(*arguments: Any) -> Any:
            name = key(*arguments)
            kept[name] = kept.pop(name) if name in kept else make(*arguments)
            if len(kept) > most:
                del kept[next(iter(kept))]
            return kept[name]

        return recall

    def of_chunk(chunk: Any) -> Any:
        return chunk.identity, chunk.start, chunk.features, chunk.margin_deg, *chunk.extractors

    def of_maps(source: Any, frames: np.ndarray, *blurs: Any) -> Any:
        return of_chunk(source.stack.chunk), frames.tobytes(), blurs

    stack, blurred = remembered(Stack, of_chunk, 100), remembered(ComponentMaps.at, of_maps, 150)
    with (
        patch.object(weight, "Stack", stack),
        patch.object(dwell, "Stack", stack),
        patch.object(dwell, "dwell_areas", remembered(dwell.dwell_areas, id, 100)),
        patch.object(ComponentMaps, "at", blurred),
    ):
        yield


def results(options: argparse.Namespace, done: set[Any]) -> Iterator[pd.DataFrame]:
    """Yield the results of each row on each set, but for those that are `done`."""
    referee = cache(lambda name, features: Referee(name, features, options))
    for row in options.rows:
        features = "paper,eyes,mouth" if ROWS[row].to == "mouth" else options.features
        sets = [name for name in sets_of(row) if name in options.sets]
        asked = [t for t in options.tests if row in NULLS or t in ("weight", "dwell")]
        for place, name in enumerate(sets):
            found = []
            for number in range(options.skip, options.skip + options.studies)[place :: len(sets)]:
                seed = 2 * number + (not options.develop) * crc32(f"report {row}".encode())
                if tests := [t for t in asked if (row, name, number, t) not in done]:
                    trial = Trial(referee(name, features), row, seed)
                    labels = {"row": row, "set": name, "study": number}
                    found += [labels | {"test": t} | getattr(trial, t)() for t in tests]
            yield pd.DataFrame(found, columns=COLUMNS)


COLUMNS = [
    "row",
    "set",
    "study",
    "test",
    "cluster",
    "whole",
    "estimate",
    "low",
    "high",
    "truth",
    "rival",
]


def summary(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Return the shares of studies with a finding, and what becomes of the true difference."""
    table = table.astype(dict.fromkeys(COLUMNS[4:], float))
    covers = (table["low"] <= table["truth"]) & (table["truth"] <= table["high"])
    table = table.assign(covers=covers.where(table["truth"].notna() & table["low"].notna()))
    groups = table.assign(width=table["high"] - table["low"]).groupby(by, sort=False)
    means = groups[["cluster", "whole", "estimate", "rival", "truth", "width", "covers"]].mean()
    kept = means["estimate"] / means["truth"].where(means["truth"].abs() > 0.004)
    return means.assign(kept=kept, studies=groups.size()).astype(float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--skip", type=int, default=0, help="so many studies, for fresh ones")
    parser.add_argument("--rows", nargs="+", choices=list(ROWS), default=list(ROWS))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    tests = ["weight", "dwell", "usual", "measure", "power"]
    parser.add_argument("--tests", nargs="+", choices=tests, default=tests[:4])
    parser.add_argument("--features", default="paper")
    parser.add_argument("--margin", type=float, help="area_margin_deg")
    parser.add_argument("--by-set", action="store_true")
    parser.add_argument("--develop", action="store_true")
    options = parser.parse_args()
    if not options.out.exists():
        pd.DataFrame(columns=COLUMNS).to_csv(options.out, index=False)
    done = set(pd.read_csv(options.out)[COLUMNS[:4]].itertuples(index=False, name=None))
    with one_thread(), maps_read_once():
        for table in results(options, done):
            table.to_csv(options.out, mode="a", header=False, index=False)
    table = pd.read_csv(options.out).query("row in @options.rows and test in @options.tests")
    by = ["test", "row", *["set"] * options.by_set]
    table = table.sort_values("test", kind="stable")
    print(summary(table, by).to_string(float_format="%.3f", na_rep=""))


if __name__ == "__main__":
    main()
