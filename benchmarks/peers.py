"""The Lasso, the maps and the metrics beside other libraries, on one core and real frames.

python benchmarks/peers.py STUDY
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from sklearn.linear_model import LassoLarsIC
from timing import best_seconds, header, row

import salfuse
from salfuse._utils.workers import one_thread
from salfuse.features.dynamic import Dynamic
from salfuse.features.static import Static
from salfuse.features.video.footage import Footage
from salfuse.fusion.frame_metrics import score_maps
from salfuse.fusion.grid import Points
from salfuse.fusion.lasso import fit_lasso, moments
from salfuse.maps.plan import plan_study
from salfuse.maps.stack import Stack

FRAMES = 120


def _report(work: str, ours_s: float, peer: str, theirs_s: float) -> None:
    ours, theirs = (f"{1000 * seconds / FRAMES:.3f}" for seconds in (ours_s, theirs_s))
    row(work, ours, peer, theirs, f"{theirs_s / ours_s:.1f}")


def _lasso(design: np.ndarray, densities: np.ndarray) -> None:
    rows, sizes = np.arange(FRAMES), np.full(FRAMES, design.shape[2])
    pairs = [
        (maps[maps.any(axis=1)].T.astype(float), y.astype(float))
        for maps, y in zip(design, densities, strict=True)
    ]
    pairs = [(maps / maps.std(axis=0), 1e6 * y) for maps, y in pairs]
    _report(
        f"Lasso with BIC, {design.shape[1]} maps, Gram matrices included",
        best_seconds(lambda: fit_lasso(moments(design, rows, densities), sizes), 10),
        "scikit-learn `LassoLarsIC`",
        best_seconds(lambda: [LassoLarsIC("bic").fit(*pair) for pair in pairs]),
    )


def _maps(footage: Footage) -> None:
    gray, height_width = footage.gray[:FRAMES], footage.gray.shape[:0:-1]
    share = FRAMES / len(footage.gray)
    fine = cv2.saliency.StaticSaliencyFineGrained.create()
    static_s = share * best_seconds(lambda: Static()(footage))
    _report(
        "Static map",
        static_s,
        "OpenCV fine-grained",
        best_seconds(lambda: [*map(fine.computeSaliency, gray)]),
    )
    residual = cv2.saliency.StaticSaliencySpectralResidual.create()
    _report(
        "Static map",
        static_s,
        "OpenCV spectral residual",
        best_seconds(lambda: [*map(residual.computeSaliency, gray)]),
    )

    def dynamic() -> None:
        vars(footage).pop("flow", None)
        footage._made.clear()
        Dynamic()(footage)

    motion = cv2.saliency.MotionSaliencyBinWangApr2014.create()
    motion.setImagesize(*height_width)
    motion.init()
    theirs_s = best_seconds(lambda: [*map(motion.computeSaliency, gray)])
    _report(
        "Dynamic map", share * best_seconds(dynamic), "OpenCV Bin Wang (no camera motion)", theirs_s
    )


def _metrics(maps: np.ndarray, densities: np.ndarray, points: Points, columns: int) -> None:
    try:
        from pysaliency import metrics, roc
    except ImportError:
        print("pysaliency is not installed, so the metrics have no peer.")
        return
    vars(np).setdefault("trapz", np.trapezoid)  # pysaliency still uses the old name
    negatives = np.arange(0, maps.shape[1], 4)

    def theirs() -> None:
        for guess, truth, cells in zip(
            maps, densities, np.split(points.cells, points.starts[1:-1]), strict=True
        ):
            flat = guess.astype(float)
            guess, truth = (
                flat.reshape(-1, columns),
                truth.astype(float).reshape(-1, columns) + 1e-20,
            )
            metrics.NSS(guess, cells % columns, cells // columns)
            for metric in (metrics.CC, metrics.SIM, metrics.MIT_KLDiv):
                metric(guess, truth)
            for others in (flat, np.delete(flat, cells), flat[negatives]):
                roc.general_roc(flat[cells], others)

    ours_s = best_seconds(lambda: score_maps(maps[:, None], densities, points, maps[0], negatives))
    _report("NSS, CC, SIM, KLD and three AUCs", ours_s, "pysaliency", best_seconds(theirs))


def compare_with_peers(study_file: Path) -> None:
    study = salfuse.read_study(study_file)
    clip = next(clip for clip in study.clips if clip.category == "faces")
    part = plan_study(study).chunks[clip.name][0]
    header("Work", "ms a frame", "Peer", "Its ms a frame", "Times as fast")
    with one_thread():
        batch = Stack(part).batch(np.arange(FRAMES))
        maps = batch.maps[batch.rows]
        gaze = study.gaze[clip.name].between(0, FRAMES)
        points = Points.of(gaze.frame, part.grid.cells(gaze.x, gaze.y), FRAMES)
        densities, design = part.grid.densities(points), part.grid.blur(maps[:, :-1].copy())
        _lasso(design, densities)
        many = [np.roll(design, 131 * shift, axis=2) for shift in range(8)]
        _lasso(np.concatenate(many, axis=1)[:, :30].copy(), densities)
        _maps(Footage(part.source, 0, FRAMES))
        _metrics(maps.mean(axis=1), densities, points, part.grid.shape[1])


if __name__ == "__main__":
    compare_with_peers(Path(sys.argv[1]))
