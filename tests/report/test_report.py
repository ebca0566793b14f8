import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import salfuse
from salfuse.analysis.summaries import Summaries
from salfuse.report.findings import findings
from salfuse.report.schemes import scheme_findings

FIGURES = (
    *("example", "example_without_faces", "scores", "dwell", "dwell_overall"),
    *(f"weights{end}" for end in ("", "_by_map", "_overall", "_pooled", "_without_faces", "_em")),
)


def test_a_run_writes_every_figure_and_puts_the_schemes_on_a_page_of_their_own(written, read_page):
    results, out = written
    expected = {f"{name}.{kind}" for name in FIGURES for kind in ("png", "svg")}
    assert {path.name for path in (out / "figures").iterdir()} == expected
    page, schemes = read_page(out), read_page(out, "schemes.html")
    assert (len(page.figures), len(schemes.figures)) == (7, 3)
    assert not (page.tags | schemes.tags) & {"script", "iframe"}
    assert "face" in page.figures["Lasso weights"]
    assert "face" not in schemes.figures["Lasso weights without a face map"]
    nss = results.scores.query("period == 'all' and scheme == 'lasso'")["nss"].mean()
    for text in (f"Lasso weights score an NSS of {nss:.2f}", "Partial η²"):
        assert text in schemes.text
        assert text not in page.text
    for text in (results.methods, results.references[0], results.trust_notes[0]):
        assert text in page.text
    assert results.provenance["gaze_sha256"] in page.text
    assert "nan" not in [*page.text.split(), *schemes.text.split()]


def test_other_workers_write_the_same_bytes(written, small_study, tmp_path):
    salfuse.run(small_study, tmp_path, jobs=2)
    for path in [tmp_path / "report.html", *(tmp_path / "figures").iterdir()]:
        assert path.read_bytes() == (written[1] / path.relative_to(tmp_path)).read_bytes(), path


def test_an_anonymous_report_has_no_names_and_no_frames(written, small_study, tmp_path, read_page):
    def has_grass(folder):
        pixels = np.asarray(Image.open(folder / "figures" / "example.png").convert("RGB"), int)
        return (np.abs(pixels - (116, 152, 100)).max(axis=2) < 15).mean() > 0.005

    salfuse.run(small_study, tmp_path, anonymous=True, jobs=1)
    assert has_grass(written[1])
    assert "sim01" in read_page(written[1]).text
    assert not has_grass(tmp_path)
    assert "sim0" not in read_page(tmp_path).text


def test_a_foreign_report_is_kept(small_study, tmp_path):
    shutil.copy(small_study, tmp_path / "report.html")
    with pytest.raises(salfuse.InputError, match=r"report\.html exists"):
        salfuse.run(small_study, tmp_path, jobs=1)


def test_any_name_stays_text(blob_study, tmp_path, read_page):
    names = ["<script>alert(1)</script>", r"$\frac{$", "顔と目 हिन्दी", "_low & {{ 7 }}"]
    features = [name.replace("/", "") for name in names]
    study, maps = blob_study([*names, "bell\x07" + "long " * 60], features)
    study = replace(study, notes=("<u>note</u>",))
    salfuse.run(study, tmp_path, features=features, maps=maps, jobs=1)
    page = read_page(tmp_path)
    assert not page.tags & {"script", "u"}
    assert all(name in page.text for name in (*names, "<u>note</u>"))
    assert {*names, *features} <= set(page.figures["Lasso weights"])


def test_many_categories_are_pooled_and_no_map_of_yours_is_left_out(
    blob_study, tmp_path, read_page
):
    features = [f"map number {index}" for index in range(12)]
    study, maps = blob_study([f"kind {index}" for index in range(6)], features, followed=7)
    salfuse.run(study, tmp_path, features=features, maps=maps, jobs=1)
    page = read_page(tmp_path)
    assert sum(text.startswith("kind") for text in page.figures["Lasso weights"]) == 6
    for figure in ("Lasso weights", "Each map's weight over time", "Weights against chance"):
        assert set(features) <= set(page.figures[figure])
    assert all(f"“{name}” (weight" in page.text for name in features)
    assert "All categories are pooled." in page.text
    assert (tmp_path / "report.html").stat().st_size < 4e6


def test_one_half_hour_clip_gives_a_small_report(blob_study, tmp_path, read_page):
    study, maps = blob_study(["film"], ["text"], frames=3600, fps=2)
    salfuse.run(study, tmp_path, features="text,center", maps=maps, jobs=1)
    page = read_page(tmp_path)
    assert {"0.5 s", "30 min"} <= set(page.figures["Lasso weights"])
    assert "ANOVA" not in page.text
    assert "The ANOVA is skipped" in read_page(tmp_path, "schemes.html").text
    assert "Partial η²" not in read_page(tmp_path, "schemes.html").text
    assert not list((tmp_path / "figures").glob("*without_faces*"))
    assert (tmp_path / "report.html").stat().st_size < 1e6


@pytest.mark.parametrize("analysis", [{"early_ms": 9000}, {"early_ms": 1}, {"lasso": "paper"}])
def test_a_missing_period_or_signed_weights_leave_no_holes(
    blob_study, tmp_path, read_page, analysis
):
    study, maps = blob_study(["a"] * 3, ["text"], analysis=analysis)
    salfuse.run(study, tmp_path, features="text,center,text*center", maps=maps, jobs=1)
    summary = read_page(tmp_path).text.split("How well these weights")[0]
    assert "your area “text”" in summary
    assert "nan" not in summary
    assert "\N{EN DASH}" not in summary


@pytest.mark.parametrize("followed", [0, 1])
def test_the_summary_names_the_map_that_gaze_follows(blob_study, followed):
    names = ["text", "hands"]
    study, maps = blob_study(["a"] * 3, names, followed)
    summaries = Summaries(salfuse.run(study, features=names, maps=maps, jobs=1))
    assert f"weight goes to your area “{names[followed]}”" in dict(findings(summaries))["When"]
    assert "no better" not in dict(scheme_findings(summaries))["Prediction"]


def test_the_summary_admits_that_maps_are_useless(blob_study):
    study, maps = blob_study(["a"] * 3, ["text", "hands"])
    results = salfuse.run(study, features="hands", maps=maps, jobs=1)
    found = dict(scheme_findings(Summaries(results)))
    assert "no better than the centre prior" in found["Prediction"]
