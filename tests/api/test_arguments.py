"""Public functions take what scientists have at hand, and refuse the rest with an `InputError`."""

import inspect
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import salfuse
from salfuse import tempsal

BAD = [
    object(),
    None,
    -1,
    1.5,
    10**5000,
    np.nan,
    np.inf,
    "",
    "no such\0thing",
    b"x",
    [],
    [None],
    {},
    {"a": None},
    np.zeros((2, 2)),
    pd.DataFrame(),
    print,
]


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """For each public function, arguments with which it works, quickly."""
    folder = tmp_path_factory.mktemp("arguments")
    made = salfuse.synthetic_study(
        folder / "study", clips=2, observers=8, seconds=0.4, groups={1: {}, 2: {}}
    )
    study, video = salfuse.read_study(made.path), folder / "study/videos/faces-1.mp4"
    quick = {"study": study, "features": "center", "jobs": 1}
    results = salfuse.run(**quick)
    compare = quick | {"by": "group", "permutations": 19, "resamples": 19}
    comparison = salfuse.compare(**compare)
    images = tempsal.read_image_set(tempsal.generate_image_set(folder / "images", images=3))
    analysis = tempsal.analyze(images)
    tables = {name: pd.read_csv(folder / f"study/{name}.csv") for name in ("clips", "gaze")}
    tables["clips"] = tables["clips"][["clip"]].assign(width=320, height=180, frames=10, fps=25)
    return {
        "run": quick,
        "compare": compare,
        "measure": quick | {"measures": "synchrony"},
        "power": quick | {"measure": "synchrony"},
        "view": {"study": study, "clips": "faces-1", "jobs": 1},
        "read_comparison": {"folder": folder},
        "read_measures": {"folder": folder},
        "check_study": {"study": salfuse.make_study(**tables, video_width_deg=30), "jobs": 1},
        "clip_maps": {"study": study, "clip": "faces-1", "features": "center"},
        "make_study": tables | {"video_width_deg": 30},
        "read_study": {"path": made.path},
        "read_model": {"path": folder},
        "init_study": {"folder": folder / "study"},
        "predict": {"videos": video, "out": "predicted", "model": results.model, "jobs": 1},
        "predict_maps": {"video": video, "model": results.model},
        "synthetic_study": {"folder": "made", "clips": 1, "observers": 1, "seconds": 0.2},
        "plot_weights": {"results": results},
        "plot_scores": {"results": results},
        "plot_example": {"results": results, "clip": "faces-1"},
        "plot_recovery": {"results": results, "true_weights": made.true_weights},
        "plot_groups": {"comparison": comparison},
        "plot_observers": {"comparison": comparison},
        "plot_difference": {"comparison": comparison},
        "tempsal.analyze": {"data": images},
        "tempsal.write_slices": {"data": images, "out": "slices"},
        "tempsal.read_image_set": {"data": folder / "images"},
        "tempsal.generate_image_set": {"folder": "generated", "images": 1},
        "tempsal.plot_average_slices": {"analysis": analysis},
        "tempsal.plot_saliency_over_time": {"analysis": analysis},
        "tempsal.plot_prediction": {"prediction": None},
        "tempsal.plot_losses": {"history": None},
    }


def public(name):
    return getattr(tempsal if "." in name else salfuse, name.removeprefix("tempsal."))


def test_a_bad_argument_never_raises_a_raw_exception(given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    raw = []
    for name, good in given.items():
        for key, parameter in inspect.signature(public(name)).parameters.items():
            for index, bad in enumerate(BAD):
                if bad is None and parameter.default is None:
                    continue
                try:
                    with suppress(salfuse.InputError):
                        public(name)(**good | {key: bad})
                except Exception as error:
                    raw.append(f"{name}({key}=BAD[{index}]): {error!r:.100}")
    assert not raw, "\n".join(raw)


def test_the_error_names_the_argument_and_what_it_takes(given):
    with pytest.raises(salfuse.InputError, match=r"permutations cannot be 9\.5\. Give a whole num"):
        salfuse.compare(**given["compare"] | {"permutations": 9.5})


def test_numpy_and_pandas_values_give_the_same_as_plain_ones(given):
    plain = salfuse.compare(**given["compare"], groups=["2", "1"])
    numbers = {"permutations": np.int64(19), "resamples": np.float64(19), "jobs": np.int8(1)}
    names = {"groups": np.array([2, 1]), "features": pd.Series(["center"]), "by": np.str_("group")}
    assert salfuse.compare(**given["compare"] | numbers | names).overall.equals(plain.overall)
    maps = salfuse.clip_maps(**given["clip_maps"], frames=np.arange(2, 5))
    assert len(maps["center"]) == 3
    axes = Figure().subplots(1, 2)
    figure = salfuse.plot_difference(plain, axes, pair=np.array(["2", "1"]))
    assert figure is axes[0].figure


def test_videos_and_cuts_may_come_from_a_glob_and_an_array(given, tmp_path):
    videos = Path(given["predict"]["videos"]).parent.glob("faces*.mp4")
    options = {"videos": videos, "out": tmp_path, "cuts_ms": np.array([120, 240])}
    assert salfuse.predict(**given["predict"] | options) == [tmp_path / "faces-1.npy"]
    assert '"cuts_ms": [120.0, 240.0]' in (tmp_path / "faces-1.json").read_text(encoding="utf-8")
