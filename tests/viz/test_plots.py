import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

import salfuse
from salfuse.viz.colours import feature_looks
from salfuse.viz.style import save_figure


def lines_of(axes, feature):
    colour = feature_looks([feature])[feature][0]
    return [line for line in axes.lines if line.get_color() == colour]


@pytest.mark.parametrize("method", ["lasso", "em"])
def test_a_line_is_the_curve_in_the_table(written, method):
    results, axes = written[0], Figure().subplots()
    assert salfuse.plot_weights(results, axes, method=method, category="faces") is axes.figure
    rows = results.curves.query("category == 'faces' and feature == 'face' and method == @method")
    line, chance = lines_of(axes, "face")
    assert np.allclose(line.get_xdata(), (rows["time_ms"] + 20) / 1000)
    assert np.allclose(line.get_ydata(), rows["mean"])
    assert np.allclose(chance.get_ydata(), rows["chance"])


def test_a_long_curve_keeps_its_onset_and_its_level(blob_study):
    study, maps = blob_study(["a"] * 6, ["text"], frames=[600, 300, 300, 300, 300, 300])
    results = salfuse.run(study, features="text", maps=maps, jobs=1)
    whole = results.curves.query("feature == 'uniform' and method == 'lasso'")["mean"].to_numpy()
    (axes,) = salfuse.plot_weights(results).axes
    drawn = lines_of(axes, "uniform")[0].get_ydata()
    assert axes.get_xlim() == (0, 30), "one clip of six is too few to go on"
    assert len(drawn) < 150
    assert np.allclose(drawn[:25], whole[:25])
    assert drawn[25:].mean() == pytest.approx(whole[25:750].mean(), abs=0.005)
    (axes,) = salfuse.plot_weights(results, every_bin=True).axes
    assert np.allclose(lines_of(axes, "uniform")[0].get_ydata(), whole)


def test_the_strip_counts_the_clips_that_have_a_map(blob_study):
    study, maps = blob_study(["a"] * 4, ["text"])
    maps["text"]["c0"] = np.zeros((10, 16))
    results = salfuse.run(study, features="text", maps=maps, jobs=1)
    (axes,) = salfuse.plot_weights(results).axes
    _, having = lines_of(axes, "text")
    running = axes.collections[-1].get_paths()[0].vertices[:, 1].max()
    assert np.allclose(having.get_ydata(), 0.75 * running)
    assert [text.get_text() for text in axes.texts] == ["4 clips"]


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


def test_wide_letters_stay_inside_the_figure_and_clear_of_each_other(blob_study):
    names = [f"{n}{'W' * 40}" for n in range(6)]
    study, maps = blob_study([f"{n} 顔 {'M' * 50}" for n in range(3)] * 2, names)
    results = salfuse.run(study, features=names, maps=maps, jobs=1)
    for figure in (salfuse.plot_weights(results), salfuse.plot_example(results)):
        figure.draw_without_rendering()
        texts = [text for text in figure.findobj(Text) if re.search("WW|MM", text.get_text())]
        boxes = [text.get_window_extent() for text in texts]
        assert len(boxes) >= 5
        for box in boxes:
            assert box.count_overlaps(boxes) == 1
            assert 0 <= box.x0 < box.x1 <= figure.bbox.width
