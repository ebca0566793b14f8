"""Caches, interruptions, full disks, clusters and absent networks."""

import errno
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse._utils.files import result_folder
from salfuse.analysis.weights.cross_validation import fit_study
from salfuse.features.static import Static
from salfuse.features.video.footage import Footage
from salfuse.maps.face_detector import choose_detector
from salfuse.study.settings import Faces


@pytest.fixture(scope="module")
def expected(small_study):
    return salfuse.run(small_study, jobs=1)


@pytest.fixture
def decoded(monkeypatch):
    """The names of the clips whose static maps were computed."""
    names, original = [], Static.__call__

    def counting(self, footage: Footage):
        names.append(footage.source.name)
        return original(self, footage)

    monkeypatch.setattr(Static, "__call__", counting)
    return names


def contents(folder):
    return {
        p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and ".salfuse" not in p.parts
    }


def test_damaged_cache_entries_are_rebuilt(small_study, expected, tmp_path, decoded):
    salfuse.run(small_study, cache=tmp_path, jobs=1)
    salfuse.run(small_study, cache=tmp_path, jobs=1)
    assert len(decoded) == 4
    for number, entry in enumerate(sorted(tmp_path.glob("*.npz"), key=lambda p: p.stat().st_size)):
        data = bytearray(entry.read_bytes())
        data[len(data) // 2] ^= 0xFF
        entry.write_bytes([b"", data[: len(data) // 2], data][number % 3])
    pd.testing.assert_frame_equal(
        salfuse.run(small_study, cache=tmp_path, jobs=1).weights, expected.weights
    )
    assert len(decoded) == 8


def test_the_cache_follows_content_settings_and_versions(
    small_study, tmp_path, decoded, monkeypatch
):
    folder = Path(shutil.copytree(small_study.parent, tmp_path / "study"))

    def maps(**analysis):
        study = salfuse.read_study(folder / "study.toml")
        changed = study.settings.analysis.model_copy(update=analysis)
        study = replace(study, settings=study.settings.model_copy(update={"analysis": changed}))
        found = salfuse.clip_maps(study, study.clips[0].name, "static", cache=tmp_path / "cache")
        return study, found["static"]

    study, before = maps()
    maps(sigma_deg=2)
    assert len(decoded) == 1
    assert maps(grid_cells=32)[1].shape[2] == 32
    shutil.copy2(study.clips[1].video.path, study.clips[0].video.path)
    assert not np.array_equal(maps()[1], before)
    monkeypatch.setattr(Static, "key", "static, improved")
    maps()
    assert len(decoded) == 4


def test_the_cache_is_limited_and_cleared_but_other_files_stay(
    small_study, tmp_path, cli, monkeypatch
):
    (tmp_path / "mine.npz").write_bytes(b"mine")
    monkeypatch.setenv("SALFUSE_CACHE_GB", "0.0004")
    salfuse.run(small_study, cache=tmp_path, jobs=1)
    assert 0 < salfuse.Cache(tmp_path).size_gb <= 0.0004
    assert "0.000 GB of 0.0004 GB" in cli("cache", "--clear", "--cache", tmp_path).stdout
    assert [path.name for path in tmp_path.iterdir()] == ["mine.npz"]


def test_a_broken_clip_is_named_and_the_others_are_kept(
    small_study, tmp_path, decoded, monkeypatch
):
    folder = Path(shutil.copytree(small_study.parent, tmp_path / "study"))
    study = salfuse.read_study(folder / "study.toml")
    broken, whole = study.clips[1], study.clips[1].video.path.read_bytes()

    def break_once_planned(*arguments):
        broken.video.path.write_bytes(whole[: len(whole) // 2])
        return fit_study(*arguments)

    monkeypatch.setattr("salfuse.api.run.fit_study", break_once_planned)
    with pytest.raises(salfuse.InputError, match=rf"^Clip '{broken.name}': [^\n]*changed[^\n]*$"):
        salfuse.run(study, cache=tmp_path / "cache", jobs=1)
    monkeypatch.setattr("salfuse.api.run.fit_study", fit_study)
    broken.video.path.write_bytes(whole)
    decoded.clear()
    salfuse.run(folder / "study.toml", cache=tmp_path / "cache", jobs=1)
    assert decoded == [broken.name]


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize(
    "stage",
    [
        "numpy.savez",
        "salfuse.io.map_file.MapFile.write",
        "salfuse.analysis.prediction.model.Model.save",
    ],
)
def test_a_failure_at_any_stage_leaves_earlier_results_whole(
    small_study, tmp_path, monkeypatch, stage, fault
):
    with result_folder(tmp_path / "out", "run") as folder:
        (folder / "weights.csv").write_text("earlier", encoding="utf-8")
    before = contents(tmp_path / "out")

    def fail(*_, **__):
        raise fault

    monkeypatch.setattr(stage, fail)
    with pytest.raises(type(fault)):
        salfuse.run(small_study, tmp_path / "out", save_maps=True, cache=tmp_path / "cache", jobs=1)
    assert contents(tmp_path / "out") == before
    assert not list(tmp_path.rglob("*partial*"))


def test_a_killed_run_resumes_with_identical_output(small_study, expected, tmp_path, decoded):
    out, cache = tmp_path / "out", tmp_path / "cache"
    script = (
        "import os, sys, salfuse, salfuse.analysis.weights.scatter as fitted\n"
        "fit, done = fitted._profile_chunk, []\n"
        "fitted._profile_chunk = lambda *a: os._exit(9) if done else done.append(1) or fit(*a)\n"
        "salfuse.run(sys.argv[1], sys.argv[2], cache=sys.argv[3], jobs=1)"
    )
    assert subprocess.run([sys.executable, "-c", script, small_study, out, cache]).returncode == 9
    results = salfuse.run(small_study, out, cache=cache, jobs=1)
    assert len(decoded) == 3
    pd.testing.assert_frame_equal(results.scores, expected.scores, check_exact=True)


def test_two_runs_share_a_cache(small_study, tmp_path, cli):
    def run(name):
        return cli(
            "run", small_study, "--out", tmp_path / name, "--cache", tmp_path / "c", "--jobs", 1
        )

    with ThreadPoolExecutor() as threads:
        assert [done.returncode for done in threads.map(run, "ab")] == [0, 0]
    assert (tmp_path / "a/scores.csv").read_bytes() == (tmp_path / "b/scores.csv").read_bytes()


def test_only_files_that_salfuse_wrote_are_replaced_or_removed(tmp_path):
    def write(*names):
        with result_folder(tmp_path, "run", names) as folder:
            for name in names:
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_text("ours", encoding="utf-8")

    write("a.csv", "maps/old.npy", "maps/edited.npy")
    for name in ("notes.txt", "maps/mine.npy", "maps/edited.npy"):
        (tmp_path / name).write_text("the user's", encoding="utf-8")
    write("a.csv")
    assert {p.name for p in contents(tmp_path)} == {"a.csv", "notes.txt", "mine.npy", "edited.npy"}
    with pytest.raises(salfuse.InputError, match=r"notes\.txt exists and was not written by"):
        write("notes.txt")
    with result_folder(tmp_path, "run"), pytest.raises(salfuse.InputError, match="Another salfuse"):
        write("a.csv")


def test_a_dask_cluster_gives_identical_results_although_a_worker_dies(
    small_study, tmp_path, unavailable
):
    try:
        from distributed import LocalCluster
    except ImportError:
        unavailable("needs the cluster extra")
    death = tmp_path / "died"

    def brightness(frame):
        return frame[::8, ::8, 1]

    def fatal_once(frame):
        try:
            death.touch(exist_ok=False)
        except FileExistsError:
            return brightness(frame)
        os._exit(1)

    local = salfuse.run(small_study, maps={"green": brightness}, jobs=1)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = salfuse.run(
            small_study,
            tmp_path / "out",
            maps={"green": fatal_once},
            cache=tmp_path / "cache",
            scheduler=cluster.scheduler_address,
        )
    assert death.exists()
    pd.testing.assert_frame_equal(remote.weights, local.weights, check_exact=True)
    pd.testing.assert_frame_equal(remote.scores, local.scores, check_exact=True)


@pytest.fixture
def detected_study(small_study, tmp_path):
    """The small study without its face boxes, so that it needs a detector."""
    folder = Path(shutil.copytree(small_study.parent, tmp_path / "study"))
    pd.read_csv(folder / "clips.csv").drop(columns="faces").to_csv(
        folder / "clips.csv", index=False
    )
    return folder / "study.toml"


def test_offline_no_connection_is_tried_and_the_stand_in_is_announced(
    detected_study, tmp_path, cli
):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        hub.setblocking(False)
        offline = os.environ | {
            "HF_HUB_OFFLINE": "1",
            "HF_HOME": str(tmp_path / "hub"),
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}",
        }
        done = cli("run", detected_study, "--out", tmp_path / "out", "--jobs", 1, env=offline)
        with detected_study.open("a", encoding="utf-8") as file:
            file.write('\n[faces]\ndetector = "yunet"\n')
        pinned = cli("run", detected_study, "--out", tmp_path / "out", env=offline)
        with pytest.raises(BlockingIOError):
            hub.accept()
    assert done.returncode == 0
    assert "found by Viola-Jones" in done.stderr
    assert "found by Viola-Jones" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert salfuse.read_model(tmp_path / "out").face_detector.name == "viola-jones"
    assert pinned.returncode == 1
    assert "YuNet could not be fetched" in pinned.stderr


def test_a_fetched_detector_is_used_only_if_its_hash_is_right(shared, tmp_path, monkeypatch):
    file = Path(shutil.copyfile(shared / "models/yunet.onnx", tmp_path / "yunet.onnx"))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: str(file))
    assert choose_detector(Faces())[0].name == "yunet"
    file.write_bytes(file.read_bytes() + b"\0")
    assert choose_detector(Faces())[0].name == "viola-jones"


@pytest.fixture
def second_opencv(tmp_path, monkeypatch):
    """A folder on the search path, in which opencv-python seems installed."""
    (tmp_path / "opencv_python-5.0.dist-info").mkdir()
    metadata = "Metadata-Version: 2.1\nName: opencv-python\nVersion: 5.0\n"
    (tmp_path / "opencv_python-5.0.dist-info/METADATA").write_text(metadata, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def test_an_opencv_without_viola_jones_is_named(second_opencv, detected_study, monkeypatch):
    monkeypatch.delattr("cv2.CascadeClassifier")
    with detected_study.open("a", encoding="utf-8") as file:
        file.write('\n[faces]\ndetector = "viola-jones"\n')
    with pytest.raises(salfuse.InputError, match=r"pip uninstall .*opencv-python .*&& pip install"):
        salfuse.run(detected_study, jobs=1)


def test_an_old_opencv_is_named(tmp_path, monkeypatch):
    monkeypatch.delattr("cv2.utils.logging")
    (tmp_path / "yunet.onnx").touch()
    with pytest.raises(salfuse.InputError, match=r"OpenCV does not work.*pip uninstall"):
        choose_detector(Faces(model=tmp_path / "yunet.onnx"))


@pytest.mark.parametrize("left", ["", "raise ImportError('libGL.so.1 is missing', name='cv2')"])
def test_a_broken_opencv_is_named(second_opencv, small_study, cli, left):
    (second_opencv / "cv2.py").write_text(left, encoding="utf-8")
    done = cli("run", small_study, "--out", "out", "--jobs", 1, cwd=second_opencv)
    assert done.stderr.splitlines()[-1].startswith("Error: OpenCV does not work")
    assert " opencv-python && pip install opencv-contrib-python-headless" in done.stderr


def test_a_first_run_compiles_every_kernel_behind_the_maps(tmp_path):
    made = salfuse.synthetic_study(tmp_path, clips=2, observers=6, seconds=0.4)
    program = """
import sys, salfuse
from numba.core.event import install_recorder
from salfuse.analysis.weights import warm_up
assert warm_up.awaits_compiling("salfuse.fusion.lasso")
warm_up._compile()
assert not warm_up.awaits_compiling("salfuse.fusion.lasso")
with install_recorder("numba:compile") as compiled:
    salfuse.run(sys.argv[1], jobs=1)
assert not compiled.buffer
"""
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "compiled")}
    subprocess.run([sys.executable, "-c", program, made.path], env=settings, check=True)
