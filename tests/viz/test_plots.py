import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

import salfuse
from salfuse.analysis.summaries import pooled_curves
from salfuse.maps.catalogue import CATALOGUE, ROLE_AREAS
from salfuse.viz.colours import feature_looks
from salfuse.viz.drawings import Chart, Curve, Panel, condensed
from salfuse.viz.style import save_figure


def lines_of(axes, feature):
    colour = feature_looks([feature])[feature][0]
    return [line for line in axes.lines if line.get_color() == colour]


@pytest.mark.parametrize("method", ["lasso", "em"])
def test_a_line_is_the_curve_in_the_table(written, method):
    results, axes = written[0], Figure().subplots()
    how = {"method": method, "category": "faces", "features": ["face", "static"]}
    assert salfuse.plot_weights(results, axes, **how) is axes.figure
    rows = results.curves.query("category == 'faces' and feature == 'face' and method == @method")
    line, chance = lines_of(axes, "face")
    assert np.allclose(line.get_xdata(), (rows["time_ms"] + 20) / 1000)
    assert np.allclose(line.get_ydata(), rows["mean"])
    assert np.allclose(chance.get_ydata(), rows["chance"], equal_nan=True)


def test_many_curves_share_axes_without_bands_and_each_has_its_own_with_them(written):
    results = written[0]
    together = salfuse.plot_weights(results, category="faces").axes[0]
    assert len(lines_of(together, "face")) == 1
    assert all(band.get_alpha() is None for band in together.collections), "only the strip"
    apart = salfuse.plot_weights(results, by_map=True).axes
    assert len(apart) == 2 * len(results.features)
    face = apart[[axes.get_title("left") for axes in apart].index("face") :][:2]
    assert [axes.texts[0].get_text() for axes in apart[:2]] == ["faces", "objects"]
    assert face[0].get_ylim() == face[1].get_ylim()
    assert len(face[0].collections) == 1
    for axes in apart[::2]:  # a row's scale fits its own curves
        row = apart[apart.index(axes) :][:2]
        highest = max(np.nanmax([0.02, *line.get_ydata()]) for ax in row for line in ax.lines)
        assert highest <= axes.get_ylim()[1] < 1.5 * highest


def test_a_long_curve_keeps_its_onset_and_its_level_and_says_how_it_is_smoothed(blob_study):
    study, maps = blob_study(["a"] * 3, ["text"], frames=[600, 300, 300])
    results = salfuse.run(study, features="text", maps=maps, jobs=1)
    whole = results.curves.query("feature == 'uniform' and method == 'lasso'")["mean"].to_numpy()
    figure = salfuse.plot_weights(results)
    drawn = lines_of(figure.axes[0], "uniform")[0].get_ydata()
    assert figure.axes[0].get_xlim() == (0, 30), "one clip of three is too few to go on"
    assert len(drawn) < 150
    assert np.allclose(drawn[:3], whole[:3], atol=1e-3)
    assert drawn[25:].mean() == pytest.approx(whole[25:750].mean(), abs=0.005)
    assert drawn[35:].std() < whole[25:750].std() / 3
    assert figure.legends[0].texts[-1].get_text() == "(smoothed over up to 2 s)"
    (axes,) = salfuse.plot_weights(results, every_bin=True).axes
    assert np.allclose(lines_of(axes, "uniform")[0].get_ydata(), whole)
    assert [text.get_text() for text in axes.texts] == ["3 clips"]


def test_an_areas_curve_ends_where_few_clips_show_it(written):
    results = written[0]
    curves = results.dwell_curves.query("category == 'faces'")
    early = curves.assign(feature="toy", n=np.where(curves["time_ms"] < 400, 4, 1))
    results = replace(results, dwell_curves=pd.concat([curves, early]))
    ends = {
        ax.get_title("left"): ax.get_xlim()[1]
        for ax in salfuse.plot_dwell(results, by_map=True).axes
    }
    assert ends == pytest.approx({"toy": 0.4, "face": 1.2})


def test_smoothing_does_not_carry_a_response_to_before_its_event():
    times_ms = np.arange(-1000, 3000, 40) + 20.0
    step = Curve("step", "black", "solid", (times_ms > 0) * 1.0, 0 * times_ms)
    panel = Panel("", "", times_ms, np.ones(100), [step], 3000, start_ms=-1000)
    chart = condensed(Chart([panel], "an event", 600), 40)
    assert chart.smoothed_ms == 200
    assert np.allclose(chart.panels[0].curves[0].mean, chart.panels[0].times_ms > 0)


def test_pooled_categories_are_the_mean_over_all_clips(blob_study):
    how = {"features": "text", "jobs": 1}
    study, maps = blob_study(list("aaabc"), ["text"], frames=[8, 8, 6, 8, 4])
    pooled = pooled_curves(
        salfuse.run(study, maps=maps, **how).curves.query("method == 'em'"), "all"
    )
    study = replace(study, clips=tuple(replace(clip, category="all") for clip in study.clips))
    whole = salfuse.run(study, maps=maps, **how).curves.query("method == 'em'")
    for column in ("time_ms", "mean", "sem", "n"):
        assert np.allclose(pooled[column], whole[column], atol=1e-6), column


def test_your_own_map_is_drawn_however_light(blob_study):
    study, maps = blob_study(["a"] * 2, ["text", "toy"])
    built_in = ["center", "wide_center", *("center" + "*wide_center" * n for n in range(1, 6))]
    results = salfuse.run(study, features=[*built_in, *maps], maps=maps, jobs=1)
    results.ranked_features.sort(key="toy".__eq__)
    labels = [text.get_text() for text in salfuse.plot_weights(results).legends[0].texts]
    assert labels[:2] == ["text", "toy"]
    assert len(labels) < len(results.features)


@given(st.lists(st.text("abc*", min_size=1, max_size=4), unique=True, max_size=7), st.randoms())
def test_a_look_follows_from_the_names_and_not_from_their_order(own, random):
    names = [*CATALOGUE, *ROLE_AREAS, *own]
    looks = feature_looks(names)
    random.shuffle(names)
    assert feature_looks(names) == looks
    assert feature_looks(own).items() <= looks.items()
    assert all(feature_looks([name])[name] == looks[name] for name in CATALOGUE)
    assert len(set(looks.values())) == len(looks)


def test_the_axis_names_the_clock(blob_study):
    study, maps = blob_study(["a"] * 2, ["text"], analysis={"clock": "shot"})
    results = salfuse.run(study, features="text", maps=maps, jobs=1)
    for figure in (salfuse.plot_weights(results), salfuse.plot_scores(results)):
        assert figure.axes[0].get_xlabel() == "Time since the last cut"


def test_an_example_is_upright(blob_study):
    study, maps = blob_study(["a"] * 2, ["text"])
    results = salfuse.run(study, features="text", maps=maps, jobs=1)
    (place,) = (np.argwhere(maps["text"]["c0"])[:, ::-1] + 0.5) / (16, 10)
    assert np.abs(place - 0.5).min() > 0.1
    figure = salfuse.plot_example(results, clip="c0", frame=3)
    (axes,) = figure.axes
    pixels = np.asarray(Image.open(io.BytesIO(figure._repr_png_())).convert("L"))
    for image in axes.images[1:4]:  # the density, the sum and the map
        left, right, bottom, top = image.get_extent()
        x, y = axes.transData.transform((left, top) + place * (right - left, bottom - top))
        assert pixels[len(pixels) - int(y), int(x)] > 200
    left, right, bottom, top = axes.images[0].get_extent()
    dots = (axes.lines[0].get_xydata() - (left, top)) / (right - left, bottom - top)
    assert np.allclose(np.median(dots, axis=0), place)


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        ("plot_weights", {"category": "cats"}, "Choose from 'faces', 'objects'"),
        ("plot_weights", {"method": "ridge"}, "Choose from 'lasso', 'em'"),
        ("plot_weights", {"features": ["colour"]}, "features cannot be"),
        ("plot_weights", {"method": "em", "faces": False}, "Only the Lasso"),
        ("plot_scores", {"until_ms": 0}, "above 0"),
        ("plot_scores", {"axes": Figure().subplots()}, "needs 2 axes, not 1"),
        ("plot_example", {"clip": "cats"}, "Choose from 'faces-1'"),
        ("plot_example", {"frame": 3}, "Name the clip"),
        ("plot_example", {"clip": "faces-1", "frame": 30}, "from 0 to 29"),
    ],
)
def test_a_wrong_choice_is_explained(written, plot, options, message):
    with pytest.raises(salfuse.InputError, match=message):
        getattr(salfuse, plot)(written[0], **options)


def test_drawing_needs_no_pandas_and_analysis_no_matplotlib():
    for module, unwanted in {"viz.example": "pandas", "api.run": "matplotlib"}.items():
        code = f"import sys, salfuse.{module}; sys.exit({unwanted!r} in sys.modules)"
        assert subprocess.run([sys.executable, "-c", code]).returncode == 0, module


def test_saving_gives_the_same_editable_files_and_leaves_the_settings_as_they_were(
    written, tmp_path
):
    figures = [salfuse.plot_scores(written[0]) for _ in range(2)]
    with matplotlib.rc_context({"savefig.bbox": "tight"}), ThreadPoolExecutor(2) as threads:
        before = dict.copy(matplotlib.rcParams)
        list(threads.map(save_figure, figures, [tmp_path / "a", tmp_path / "b"]))
        assert dict.copy(matplotlib.rcParams) == before
    for kind in ("png", "svg"):
        assert (tmp_path / f"a.{kind}").read_bytes() == (tmp_path / f"b.{kind}").read_bytes()
    assert ">NSS</text>" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_long_products_in_an_example_can_be_told_apart(blob_study):
    names = list("abcdef")
    study, maps = blob_study(["a"] * 2, names)
    products = [f"wide_center*center*wide_center*{name}" for name in names]
    results = salfuse.run(study, features=products, maps=maps, jobs=1)
    texts = [text.get_text() for text in salfuse.plot_example(results).axes[0].texts]
    endings = [text[-2:] for text in texts if "center" in text]
    assert len(set(endings)) == len(endings) >= 5


def test_wide_letters_stay_inside_the_figure_and_clear_of_each_other(blob_study):
    names = [f"{n}{'W' * 40}" for n in range(6)]
    study, maps = blob_study([f"{n} 顔 {'M' * 50}" for n in range(3)] * 2, names)
    results = salfuse.run(study, features=names, maps=maps, jobs=1)
    apart = salfuse.plot_weights(results, by_map=True, features=names[:2])
    for figure in (salfuse.plot_weights(results), apart, salfuse.plot_example(results)):
        figure.draw_without_rendering()
        texts = [text for text in figure.findobj(Text) if re.search("WW|MM", text.get_text())]
        boxes = [text.get_window_extent() for text in texts]
        assert len(boxes) >= 4
        for box in boxes:
            assert box.count_overlaps(boxes) == 1
            assert 0 <= box.x0 < box.x1 <= figure.bbox.width
