"""What a result was made from: versions, settings and hashes of the inputs."""

import hashlib
import json
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import av
import cv2
import pandas as pd

import salfuse
from salfuse._utils.files import file_digest
from salfuse.features.people.detectors import YuNet
from salfuse.maps.catalogue import NETWORKS
from salfuse.maps.plan import Plan
from salfuse.study.config import Correction
from salfuse.study.dataset import Clip, Dataset, gaze_digest
from salfuse.study.pseudonyms import AnonymousDataset

_LIBRARIES = ("numpy", "scipy", "numba", "pandas")


def provenance(study: Dataset, plan: Plan, anonymous: bool) -> dict[str, Any]:
    """Return plain values that name no folder of this computer, and no time."""
    files = [(path.name, file_digest(path)) for path in study.inputs if path.is_file()]
    files += [(path.name, digest) for path, digest in plan.digests.items()]
    if anonymous:  # files are often named after somebody
        hashes = sorted(digest for _, digest in files)
        files = [(f"input {number}", digest) for number, digest in enumerate(hashes, 1)]
    original = study.pseudonyms.original if isinstance(study, AnonymousDataset) else study
    faces = plan.detector and {"detector": "viola-jones"}
    if isinstance(plan.detector, YuNet):
        faces = {"detector": "yunet", "sha256": plan.detector.sha256}
    return {
        "versions": {
            "salfuse": salfuse.__version__,
            "python": platform.python_version(),
            **{name: version(name) for name in _LIBRARIES},
            "av": av.__version__,
            "opencv": cv2.__version__,
        },
        "platform": f"{platform.system()} {platform.machine()}",
        "settings": {
            "features": list(plan.features),
            "own_maps": sorted(plan.own),
            "analysis": study.settings.analysis.model_dump(),
            "faces": faces,
            **{credit.name: plan.networks.get(credit) for credit in NETWORKS},
            "display": study.design.display.model_dump(mode="json", exclude_none=True),
        },
        "geometry": {clip.name: geometry(clip) for clip in study.clips},
        "corrections": _corrections(study),
        "inputs": [{"file": name, "sha256": digest} for name, digest in files],
        "gaze_sha256": gaze_digest(study),
        "anonymous": anonymous,
        "areas": areas_record(original),
        "observers_sha256": observers_digest(original),
        "clips_sha256": {clip.name: clip_digest(clip, plan.digests) for clip in study.clips},
        "pseudonyms_sha256": pseudonyms_digest(original) if anonymous else None,
    }


def write_provenance(record: Mapping[str, Any], path: Path) -> None:
    path.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def write_methods(text: str, references: Sequence[str], path: Path) -> None:
    path.write_text("\n".join([text, "", "References", *references, ""]), encoding="utf-8")


def geometry(clip: Clip) -> dict[str, Any]:
    return {
        "frame_px": [clip.width, clip.height],
        "picture_px": [float(value) for value in clip.picture],
        "picture_deg": [round(clip.width_deg, 4), round(clip.height_deg, 4)],
        "excluded_px": [[float(value) for value in region] for region in clip.excluded],
    }


def _corrections(study: Dataset) -> list[dict[str, Any]]:
    moves = set(Correction.model_fields)
    # Sorted, because the order of the observers' table would tell who has which pseudonym.
    return [
        {"level": level, "name": name, **correction.model_dump(include=moves)}
        for (level, name), correction in sorted(study.corrections.items())
    ]


def areas_record(study: Dataset) -> dict[str, Any] | None:
    if study.areas is None:
        return None
    return {"sha256": _table_digest(study.areas), "margin_deg": study.design.area_margin_deg}


def observers_digest(study: Dataset) -> str:
    """Hash who saw what, with their groups and conditions."""
    return _table_digest(study.viewings)


def pseudonyms_digest(study: Dataset) -> str:
    """Hash all that decides who gets which number, which includes gaze that is not analysed."""
    digest = hashlib.sha256(study.viewings["observer"].factorize()[0].astype("<i8").tobytes())
    for gaze in study.gaze.values():
        digest.update(gaze.viewing.tobytes() + gaze.x.tobytes())
    return digest.hexdigest()


def clip_digest(clip: Clip, digests: Mapping[Path, str]) -> str:
    """Hash which frames a clip shows, and what the tables say of it. `digests` has its video."""
    video = clip.video and digests[clip.video.path]
    about = [video, clip.first_frame, clip.frames, clip.category, clip.scene, bool(clip.faces)]
    text = json.dumps([*about, clip.cuts_ms, clip.events_ms], default=float)
    return hashlib.sha256(text.encode()).hexdigest()


def _table_digest(table: pd.DataFrame) -> str:
    return hashlib.sha256(table.to_csv(index=False, lineterminator="\n").encode()).hexdigest()
