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

import salfuse
from salfuse._utils.files import file_digest
from salfuse.features.faces.detectors import YuNet
from salfuse.features.segments import Segments
from salfuse.io.dataset import Clip, Dataset
from salfuse.io.study_file import Correction
from salfuse.maps.networks import tempsal_provenance
from salfuse.maps.plan import Plan
from salfuse.temporal_net.models import SEGMENTER

_LIBRARIES = ("numpy", "scipy", "numba", "pandas")


def provenance(study: Dataset, plan: Plan, anonymous: bool) -> dict[str, Any]:
    """Return plain values that name no folder of this computer, and no time."""
    tables = [(path.name, file_digest(path)) for path in study.inputs if path.is_file()]
    if anonymous:  # gaze files are often named after their observer
        hashes = sorted(digest for _, digest in tables)
        tables = [(f"input {number}", digest) for number, digest in enumerate(hashes, 1)]
    media = [(path.name, digest) for path, digest in plan.digests.items()]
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
            "tempsal": tempsal_provenance(plan.device)
            if "tempsal" in plan.all_parts[0].extractors
            else None,
            "segmenter": segmenter_provenance(plan),
            "display": study.design.display.model_dump(mode="json", exclude_none=True),
        },
        "geometry": {clip.name: _geometry(clip) for clip in study.clips},
        "corrections": _corrections(study),
        "inputs": [{"file": name, "sha256": digest} for name, digest in tables + media],
        "gaze_sha256": gaze_digest(study),
        "anonymous": anonymous,
        "areas": _areas(study),
    }


def segmenter_provenance(plan: Plan) -> dict[str, str] | None:
    """Return what marks `body` and `text`, if the network does."""
    part = plan.all_parts[0]
    if not any(isinstance(part.undivided(name), Segments) for name in part.extractors):
        return None
    return tempsal_provenance(plan.device) | {"weights_sha256": file_digest(SEGMENTER)}


def write_provenance(record: Mapping[str, Any], path: Path) -> None:
    path.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def write_methods(text: str, references: Sequence[str], path: Path) -> None:
    path.write_text("\n".join([text, "", "References", *references, ""]), encoding="utf-8")


def _geometry(clip: Clip) -> dict[str, Any]:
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


def _areas(study: Dataset) -> dict[str, Any] | None:
    if study.areas is None:
        return None
    understood = study.areas.to_csv(index=False, lineterminator="\n").encode()
    margin_deg = study.design.area_margin_deg
    return {"sha256": hashlib.sha256(understood).hexdigest(), "margin_deg": margin_deg}


def gaze_digest(study: Dataset) -> str:
    """Hash the gaze as it was understood, which also covers studies made from data frames."""
    digest = hashlib.sha256()
    for name, gaze in study.gaze.items():
        digest.update(name.encode())
        for values in (gaze.frame, gaze.viewing, gaze.x, gaze.y):
            digest.update(values.tobytes())
    return digest.hexdigest()
