"""Does `compare` keep its 5%, and find what is there, on real gaze with a planted change?

    python benchmarks/referee.py HEVC_STUDY OFFICE_STUDY [--studies 200] [--rows NAME ...]

`--test` chooses what is judged: `compare` on `weight` or `dwell`; the field's `usual` t tests; t
tests on `measure`'s weights; whether other `seeds` change a finding; or the promise of `power`.
The method was worked out with `--develop`, which uses other seeds and other HEVC clips.
"""

import argparse
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from referee_studies import Change, Pool, shortened
from scipy import stats

import salfuse
from salfuse._utils.workers import Workers, one_thread
from salfuse.analysis.groups.design import Design, Question, make_design
from salfuse.analysis.groups.matching import matched_scores
from salfuse.analysis.groups.power import Goal, power_table
from salfuse.analysis.observers import dwell, weight
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.analysis.observers.measure import Measure
from salfuse.analysis.observers.observations import Observations
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.analysis.observers.tracking_quality import ObserverTracking
from salfuse.maps.plan import plan_study
from salfuse.stats.permutations import ALPHA
from salfuse.stats.term_tests import TermTests
from salfuse.stats.terms import TermFit

PERMUTATIONS = 199
WEIGHT, DWELL = MEASURES["weight"], MEASURES["dwell"]
DEVELOP = ["Couple", "FourPeople", "KristenAndSara", "Simo", "Vidyo3", "Yan"]
REPORT = ["BasketballPass", "Female", "Johnny", "Male", "Vidyo1", "Vidyo4"]
_POOR = {"offset": 0.6, "error": 1.0, "lost": 0.2}
ROWS = {
    "none": Change(),
    "offsets": Change(offset=0.9),
    "error 0.5": Change(error=0.5),
    "error 1": Change(error=1),
    "error 1.5": Change(error=1.5),
    "error 2": Change(error=2),
    "noise": Change(noise=1),
    "lost": Change(lost=0.5),
    "lag": Change(lag_ms=200),
    "fewer clips": Change(clips="fewer"),
    "other clips": Change(clips="other"),
    "small": Change(small=True),
    "infants": Change(
        offset=0.9, error=1, noise=0.3, lost=0.4, lag_ms=150, clips="fewer", small=True
    ),
    "age: group": Change(lasting_by_age=0.3),
    "age: tracking": Change(error_by_age=1.5),
    "lasting": Change(lasting=0.08),
    "brief": Change(brief=0.25),
    "lasting, poor": Change(lasting=0.16, **_POOR),
    "brief, poor": Change(brief=0.5, **_POOR),
}


def pool_of(name: str, path: str, develop: bool) -> Pool:
    study = salfuse.read_study(path)
    if name == "office":
        return Pool(study, study.viewings.query("group == 'TD'")["observer"].tolist(), 40)
    study = shortened(study, DEVELOP if develop else REPORT, 6000)
    return Pool(study, study.viewings["observer"].unique().tolist(), 32)


def judged(gaze: StudyGaze, row: str, measure: Measure, seed: int) -> dict[str, float]:
    """Run the tests behind `salfuse.compare`, without its tables of quality and robustness."""
    by = {"age: group": "group + age", "age: tracking": "age"}.get(row, "group")
    design = make_design(gaze.study, Question(by))
    features, matched = measure.features(gaze.plan), matched_scores(gaze, measure, design.balance)
    first, *others = (
        TermTests(t, matched.clips, len(features), PERMUTATIONS, seed) for t in design.terms
    )
    face = first.overall[features.index("face")].estimate
    share = ROWS[row].lasting
    truth = np.nan if ROWS[row].brief else 0.0
    if share:  # Stray fixations give a face no weight, and dwell only by its area.
        usual = first.level(first.term.levels["b"], whole=True).value[0, features.index("face")]
        truth = -share * (_recorded(gaze, design) if measure is WEIGHT else usual)
    found = {
        "cluster": any(effect.p_corrected <= ALPHA for effect in first.clusters),
        "whole": any(effect.p_corrected <= ALPHA for effect in first.overall),
        "face": face.value,
        "truth": truth,
        "covers": np.heaviside(face.half_width - abs(face.value - truth), 1),
    }
    found["either"] = found["cluster"] or found["whole"]
    if others:
        found["age"] = any(effect.p_corrected <= ALPHA for effect in others[0].overall)
    return found


def _recorded(gaze: StudyGaze, design: Design) -> float:
    """The unchanged group's face weight, before any error is added to its gaze."""
    unmatched = design.balance._replace(design=design.balance.design[:, :0])
    features, term = gaze.plan.features, design.terms[0]
    fit = TermFit(term, matched_scores(gaze, WEIGHT, unmatched).clips, len(features))
    return fit.level(term.levels["b"], whole=True).value[0, features.index("face")]


def usual_test(gaze: StudyGaze, seed: int) -> dict[str, float]:
    """The field's: t tests of each observer's dwell on faces, in clusters and as a whole."""
    table = Observations(DWELL, ObserverTracking(gaze, gaze.observers)).over_time()
    table["observer"] = gaze.observers[table["viewing"]]
    table["inside"] = table["value"] * table["points"]
    sums = table.groupby(["observer", "time_ms"])[["inside", "points"]].sum()
    curves = (sums["inside"] / sums["points"]).unstack()
    whole = sums.groupby("observer").sum()
    whole = (whole["inside"] / whole["points"]).to_numpy()
    changed = (
        (gaze.viewings["group"] == "a").groupby(gaze.observers).first()[curves.index].to_numpy()
    )
    labels = np.random.default_rng(seed).permuted(np.tile(changed, (PERMUTATIONS + 1, 1)), axis=1)
    labels[0] = changed
    values, known = curves.fillna(0).to_numpy(), curves.notna().to_numpy(float)
    with np.errstate(all="ignore"):
        moments = []
        for members in (labels, ~labels):
            n = members @ known
            mean = members @ values / n
            moments += [
                mean,
                np.sqrt(np.maximum(members @ values**2 - n * mean**2, 0) / (n - 1)),
                n,
            ]
        t, p = stats.ttest_ind_from_stats(*moments)
    largest, running = np.zeros((2, len(labels)))
    for step in np.where(p <= ALPHA, np.nan_to_num(t, posinf=0, neginf=0), 0).T:
        running = np.where(running * step > 0, running, 0) + step
        largest = np.maximum(largest, np.abs(running))
    return {
        "usual cluster": (largest >= largest[0]).mean() <= ALPHA,
        "usual whole": stats.ttest_ind(whole[changed], whole[~changed]).pvalue <= ALPHA,
    }


def observer_weights(gaze: StudyGaze, row: str) -> dict[str, float]:
    """What a user would do with `measure`: relate each observer's face weight to group or age."""
    table = Observations(WEIGHT, ObserverTracking(gaze, gaze.observers)).by_period()
    table = table.query("period == 'all' and feature == 'face'").dropna(subset="value")
    about = gaze.viewings.iloc[table["viewing"]].assign(value=table["value"].to_numpy())
    about["value"] -= about.groupby("clip")["value"].transform("mean")
    people = about.groupby("observer").agg({"value": "mean", "group": "first", "age": "first"})
    if row == "age: tracking":
        return {"measure": stats.pearsonr(people["age"].astype(float), people["value"])[1] <= ALPHA}
    a, b = (values for _, values in people.groupby("group")["value"])
    return {
        "measure": stats.ttest_ind(a, b, equal_var=False)[1] <= ALPHA,
        "measured": a.mean() - b.mean(),
    }


def reseeded(gaze: StudyGaze) -> dict[str, float]:
    """Count the whole-period tests and heaviest clusters with a clear p, and those that change."""
    p = []
    for seed in (0, 1):
        settings = gaze.study.settings
        analysis = settings.analysis.model_copy(update={"seed": seed})
        study = replace(gaze.study, settings=settings.model_copy(update={"analysis": analysis}))
        tests = _tests(replace(gaze, study=study), 1000, seed)
        p.append([effect.p_corrected for effect in tests.overall])
        p[-1].append(min((effect.p_corrected for effect in tests.clusters), default=1))
    first, second = np.array(p)
    clear = (first < 0.02) | (first > 0.1)
    return {
        "clear": clear.sum(),
        "changed": (clear & ((first <= ALPHA) != (second <= ALPHA))).sum(),
    }


def promised(gaze: StudyGaze, pool: Pool, seed: int) -> dict[str, float]:
    """Take this study as a pilot, and plant in another what `power` says is found 8 times in 10."""
    design, face = make_design(gaze.study, Question("group")), gaze.plan.features.index("face")
    smallest = power_table(gaze, design, Goal(WEIGHT, 0.8, 1000, None))["smallest"][face]
    study = pool.draw(Change(lasting=smallest / _recorded(gaze, design)), seed + 50_000)
    tests = _tests(replace(gaze, study=study), PERMUTATIONS, seed)
    return {"smallest": smallest, "found": tests.overall[face].p_corrected <= ALPHA}


def _tests(gaze: StudyGaze, permutations: int, seed: int) -> TermTests:
    design = make_design(gaze.study, Question("group"))
    clips = matched_scores(gaze, WEIGHT, design.balance).clips
    return TermTests(design.terms[0], clips, len(gaze.plan.features), permutations, seed)


def run_row(name: str, path: str, row: str, options: argparse.Namespace) -> dict[str, Any]:
    pool = pool_of(name, path, options.develop)
    plan, kept = plan_study(pool.study), {}

    def once(make: Any) -> Any:
        """Every study has the same maps, so they are read only once."""

        def remembered(chunk: Any, *rest: Any) -> Any:
            if (
                key := (make, chunk.identity, chunk.start, *chunk.extractors, *rest[1:])
            ) not in kept:
                kept[key] = make(chunk, *rest)
            return kept[key]

        return remembered

    found = []
    with (
        one_thread(),
        patch.object(weight, "blurred_maps", once(weight.blurred_maps)),
        patch.object(dwell, "Stack", once(dwell.Stack)),
    ):
        for number in range(options.skip, options.skip + options.studies):
            seed = number if options.develop else 100_000 * (1 + list(ROWS).index(row)) + number
            gaze = StudyGaze(pool.draw(ROWS[row], seed), plan, Workers(1))
            match options.test:
                case "usual":
                    found.append(usual_test(gaze, seed))
                case "measure":
                    found.append(observer_weights(gaze, row))
                case "seeds":
                    found.append(reseeded(gaze))
                case "power":
                    found.append(promised(gaze, pool, seed))
                case measure:
                    found.append(judged(gaze, row, MEASURES[measure], seed))
    return {"set": name, "row": row, **pd.DataFrame(found).astype(float).mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hevc")
    parser.add_argument("office")
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--skip", type=int, default=0, help="so many studies, for fresh ones")
    parser.add_argument("--rows", nargs="+", choices=list(ROWS), default=list(ROWS))
    tests = ["weight", "dwell", "usual", "measure", "seeds", "power"]
    parser.add_argument("--test", choices=tests, default="weight")
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    rows = [
        delayed(run_row)(name, getattr(options, name), row, options)
        for name in ("hevc", "office")
        for row in options.rows
        if name == "hevc" or "clips" not in row
    ]
    print(pd.DataFrame(Parallel(options.jobs)(rows)).to_string(index=False, float_format="%.3f"))


if __name__ == "__main__":
    main()
