"""With the default measure and several maps, labels that mean nothing seldom give a finding."""

import numpy as np
import pandas as pd
from scipy import stats

import salfuse

STUDIES, PEOPLE, FRAMES, MAPS = 30, 24, 20, list("abcdef")


def test_false_findings_are_as_rare_as_their_p_says_over_all_maps_together():
    rng = np.random.default_rng(0)
    cells = rng.permutation(160)[: len(MAPS)]
    blobs = np.eye(160)[cells].reshape(-1, 10, 16)
    maps = {name: {"clip": blob} for name, blob in zip(MAPS, blobs, strict=True)}
    clips = pd.DataFrame(
        {"clip": ["clip"], "width": 160, "height": 100, "frames": FRAMES, "fps": 5}
    )
    names = np.char.mod("p%d", range(PEOPLE))
    observers = pd.DataFrame({"observer": names, "group": np.resize(["a", "b", "b"], PEOPLE)})
    observer, frame = np.indices((PEOPLE, FRAMES)).reshape(2, -1)
    labels = {"observer": names[observer], "clip": "clip", "frame": frame}
    settings = {"observers": observers, "video_width_deg": 32, "analysis": {"grid_cells": 16}}
    options = {"features": MAPS, "maps": maps, "permutations": 99, "resamples": 3, "jobs": 1}
    found = []
    for _ in range(STUDIES):
        tastes = rng.dirichlet(np.full(len(MAPS), 4), PEOPLE)
        chosen = np.concatenate([rng.choice(cells, FRAMES, p=taste) for taste in tastes])
        x, y = rng.normal(10 * np.array([chosen % 16, chosen // 16]) + 5, 3)
        study = salfuse.make_study(clips, pd.DataFrame(labels | {"x": x, "y": y}), **settings)
        found.append(salfuse.compare(study, "group", **options))

    whole = np.array([each.overall["p_corrected"].min() for each in found])
    over_time = np.array([each.clusters["p"].to_numpy().min(initial=1) for each in found])
    # So few studies say little at .05 alone, but a p must keep its promise at every level.
    for level in (0.05, 0.2, 0.5):
        most = stats.binom.ppf(0.995, STUDIES, level)
        assert (whole <= level).sum() <= most
        assert (over_time <= level).sum() <= most
    uncorrected = pd.concat(each.overall for each in found)["p"]
    assert 0.1 < (uncorrected <= 0.2).mean() < 0.27
