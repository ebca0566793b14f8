"""How often the bands of a run hold the mean estimate, and how biased its weights are.

    python benchmarks/run_bands.py [--studies N]

New simulated observers watch the same generated clips with faces in every study. Study n has seed
n. It takes about a minute on one core.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import salfuse
from salfuse._utils.workers import Workers
from salfuse.analysis.weights.cross_validation import METHODS, fit_study
from salfuse.analysis.weights.tables import curves_table
from salfuse.demo.observers import Observer, sample_gaze, true_weights
from salfuse.maps.catalogue import PAPER
from salfuse.maps.plan import plan_study
from salfuse.study.dataset import Dataset, Gaze

OBSERVERS, SETTLED_MS = 24, 1000
CLIP_SPREAD = 0.3
"""The standard deviation of the logarithm of a weight, between clips."""


def watched(study: Dataset, maps: dict[str, np.ndarray], seed: int) -> tuple[Dataset, np.ndarray]:
    """Return the study with new gaze, and its true weights once they have settled."""
    rng, gaze, truth = np.random.default_rng(seed), {}, []
    observers = [Observer.drawn(rng) for _ in range(OBSERVERS)]
    for clip in study.clips:
        own = maps[clip.name]
        weights = true_weights(clip.category, clip.times_ms, own.any(axis=(2, 3)))
        if len(study.clips) > 1:
            weights *= rng.lognormal(0, CLIP_SPREAD, len(PAPER))
            weights /= weights.sum(axis=1, keepdims=True)
        points = np.stack([sample_gaze(clip, own, weights, each, rng) for each in observers], 1)
        frame, person = np.nonzero(np.isfinite(points[..., 0]))
        viewing = np.flatnonzero(study.viewings["clip"] == clip.name)[person]
        gaze[clip.name] = Gaze(frame, viewing, *points[frame, person].T)
        truth.append(weights[clip.times_ms >= SETTLED_MS])
    return replace(study, gaze=gaze), np.mean(truth, axis=(0, 1))


def coverage(curves: pd.DataFrame, low: pd.Series, high: pd.Series) -> str:
    usual = curves.groupby(["feature", "time_ms"])["mean"].transform("mean")
    return f"{usual.between(low, high)[low.notna()].mean():.1%}"


def measure(folder: Path, clips: int, studies: int) -> None:
    size = {"clips": 2 * clips - 1, "observers": OBSERVERS, "seconds": 2}
    study = salfuse.read_study(salfuse.synthetic_study(folder, **size, cache=folder / "maps").path)
    study, maps = replace(study, clips=study.clips[::2]), {}
    for clip in study.clips:
        named = salfuse.clip_maps(study, clip.name, cache=folder / "maps")
        maps[clip.name] = np.stack([named[feature] for feature in PAPER], axis=1)
    plan, tables, truths = plan_study(study, cache=folder / "maps"), [], []
    for seed in range(studies):
        drawn, truth = watched(study, maps, seed)
        tables.append(curves_table(fit_study(drawn, plan, Workers(1))))
        truths.append(truth)
    for method in METHODS:
        curves = pd.concat(tables, ignore_index=True).query(f"method == '{method}'")
        print(f"{clips} clips, {method}: coverage", coverage(curves, curves["low"], curves["high"]))
        if clips > 1:
            low, high = (curves["mean"] + z * curves["sem"] for z in (-1.96, 1.96))
            print("  by 1.96 s.e.m. instead:", coverage(curves, low, high))
        settled = curves[curves["time_ms"] >= SETTLED_MS].groupby("feature")["mean"].mean()
        bias = settled - pd.Series(np.mean(truths, axis=0), PAPER)
        print("  bias:", ", ".join(f"{name} {value:+.3f}" for name, value in bias.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    for clips in (6, 1):
        with tempfile.TemporaryDirectory() as temporary:
            measure(Path(temporary), clips, parser.parse_args().studies)
