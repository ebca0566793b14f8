"""How much knowing the speaker adds to a held-out prediction, in bits for each gaze point.

    python benchmarks/speaker_choice.py STUDY YUNET

STUDY has the faces' boxes in its clips table, and beside it the speaking.csv that learn_speech.py
reads. The baseline is `paper` with a choice among faces by their size alone.
"""

import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import salfuse
from salfuse._utils.workers import Workers
from salfuse.analysis.weights import sampled_frames
from salfuse.maps.face_tracks import best_fits, face_bounds
from salfuse.maps.plan import plan_study
from salfuse.maps.readout import SIZE, attributes
from salfuse.maps.speakers import find_speakers
from salfuse.study.dataset import Dataset
from salfuse.study.settings import Faces
from salfuse.study.speaking import with_speaking


def bits(study: Dataset, features: str) -> pd.Series:
    scores = salfuse.run(study, features=features, jobs=1).scores
    return scores.query("period == 'all' and scheme == 'em'").set_index("clip")["ig"]


def with_true_labels(study: Dataset, labels: pd.DataFrame) -> Dataset:
    speech, tables = find_speakers(plan_study(study, "speaker"), Workers(1)).speech, []
    for clip in study.clips:
        own, (faces, _, _, edges_ms, _) = labels[labels["clip"] == clip.name], speech[clip.name]
        boxes = own[["x", "y", "width", "height"]].to_numpy() / np.tile(clip.picture[2:], 2)
        known = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        match = best_fits(faces.frames, face_bounds(faces.boxes), own["frame"].to_numpy(), known)
        times = {"start_ms": edges_ms[faces.frames], "end_ms": edges_ms[faces.frames + 1]}
        table = pd.DataFrame({"clip": clip.name, "id": faces.ids} | times)
        tables.append(table[own["speaking"].to_numpy(bool)[match]])
    return with_speaking(study, pd.concat(tables))


def main(path: Path, model: Path) -> None:
    given = salfuse.read_study(path)
    labels = pd.read_csv(path.with_name("speaking.csv"), dtype={"clip": str})
    found = replace(
        given,
        clips=tuple(replace(clip, faces=None) for clip in given.clips),
        settings=given.settings.model_copy(update={"faces": Faces(model=model)}),
    )
    for name, study in {"given": given, "found": found}.items():
        with patch.object(sampled_frames, "attributes", lambda *a: {SIZE: attributes(*a)[SIZE]}):
            by_size = bits(study, "paper")
        gains = {
            "paper": bits(study, "paper"),
            "conversation": bits(study, "conversation"),
            "with true labels": bits(with_true_labels(study, labels), "conversation"),
        }
        table = pd.DataFrame(gains).sub(by_size, axis=0)
        table.loc["mean"] = table.mean()
        print(f"Faces {name}", table.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
