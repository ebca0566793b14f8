"""What has changed in a study since a result was made from it."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from salfuse._utils.errors import InputError
from salfuse._utils.files import file_digest
from salfuse.analysis.groups.design import Question, make_design
from salfuse.analysis.provenance import (
    areas_record,
    clip_digest,
    geometry,
    observers_digest,
    pseudonyms_digest,
)
from salfuse.maps.catalogue import factors, is_facial
from salfuse.maps.own import OwnMaps
from salfuse.study.areas.read import BoxTables
from salfuse.study.dataset import Clip, Dataset, gaze_digest

Provenance = Mapping[str, Any]


class Staleness:
    """Compares results' provenance with a study that has its real names.

    What a result does not record counts as unchanged, except who has which pseudonym.
    """

    def __init__(self, study: Dataset) -> None:
        self.study = study
        self._maps = OwnMaps(BoxTables(study.stimuli, None, study.settings.encoding))

    def changes(self, record: Provenance) -> list[str]:
        """Name what has changed. "files" stands for any change that cannot be told more exactly."""
        study, settings = self.study, record["settings"]
        recorded = {each["sha256"] for each in record["inputs"]}
        clips = [clip for clip in study.clips if clip.name in record.get("geometry", [clip.name])]
        used = {factor for name in settings["features"] for factor in factors(name)}
        files: dict[str, list[str | None]] = {
            "videos": [self._videos[clip.video.path] for clip in clips if clip.video],
            "faces": [
                self._map_digest("face", clip.faces, clip)
                for clip in clips
                if clip.faces and any(map(is_facial, used))
            ],
            "maps": [
                self._map_digest(name, Path(pattern.replace("{clip}", clip.name)), clip)
                for name, pattern in study.settings.maps.items()
                for clip in clips
                if name in used
            ],
        }
        changed = {kind: not recorded.issuperset(digests) for kind, digests in files.items()}
        now = {
            "clips_sha256": {clip.name: clip_digest(clip, self._videos) for clip in clips},
            "geometry": {clip.name: geometry(clip) for clip in clips},
            "areas": areas_record(study),
            "observers_sha256": observers_digest(study),
        }
        differs = {key: record.get(key, value) != value for key, value in now.items()}
        analysis = study.settings.analysis.model_dump(exclude={"event"})
        changed |= {
            "clips": not changed["videos"] and (differs["clips_sha256"] or differs["geometry"]),
            "areas": differs["areas"],
            "observers": differs["observers_sha256"],
            "gaze": not self._has_same_gaze(record),
            "settings": any(settings["analysis"].get(k, v) != v for k, v in analysis.items()),
        }
        kinds = [kind for kind, has_changed in changed.items() if has_changed]
        return kinds or ([] if recorded >= self._inputs else ["files"])

    def has_same_pseudonyms(self, record: Provenance) -> bool:
        return record.get("pseudonyms_sha256") == pseudonyms_digest(self.study)

    def _has_same_gaze(self, record: Provenance) -> bool:
        if record.get("gaze_sha256") in (None, self._gaze):
            return True
        if "comparison" not in record["settings"]:
            return False
        question = Question.recorded_in(record)
        try:  # a comparison records only the gaze that it used
            compared = make_design(self.study, question).narrowed(self.study)
        except InputError:
            return False
        return record["gaze_sha256"] == gaze_digest(compared)

    @cached_property
    def _gaze(self) -> str:
        return gaze_digest(self.study)

    @cached_property
    def _inputs(self) -> set[str]:
        return {file_digest(path) for path in self.study.inputs if path.is_file()}

    @cached_property
    def _videos(self) -> dict[Path, str]:
        paths = {clip.video.path for clip in self.study.clips if clip.video}
        return {path: file_digest(path) for path in paths}

    def _map_digest(self, name: str, path: Path, clip: Clip) -> str | None:
        if path not in self._maps.digests:
            with suppress(InputError):  # it is hashed before it is read
                self._maps.extractor(name, path, clip)
        return self._maps.digests.get(path)
