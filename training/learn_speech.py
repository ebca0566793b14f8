"""Learn the rule that tells who speaks, and score it on clips that it was not learned from.

    python training/learn_speech.py FOLDER YUNET

FOLDER has videos, in any subfolder, and a speaking.csv with `clip, frame, person, x, y, width,
height, speaking`. Faces are taken in two ways: as YuNet finds them, and as that table's boxes. Copy
the last line into `RULE` in features/people/speech.py.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from salfuse.analysis.prediction.predictor import videos_as_clips
from salfuse.features.people.detectors import YuNet
from salfuse.features.people.speech import FaceRows, LipActivity, predictors, speaks
from salfuse.maps.face_tracks import best_fits, face_bounds, shown_faces
from salfuse.maps.plan import plan_maps
from salfuse.maps.speakers import frame_edges_ms, lip_motion
from salfuse.study.areas.read import BoxTables
from salfuse.study.dataset import Clip, Stimulus
from salfuse.study.settings import Settings

_ALONE = 0.15
"""How much it counts that each face is also judged as if it were the only one."""
_BOX = ["x", "y", "width", "height"]


class Labelled(NamedTuple):
    clip: str
    faces: str
    activity: LipActivity
    truth: np.ndarray
    labels: int
    """How many faces in frames are labelled, found or not."""
    unfound_silent: int

    def alone(self, judge: Callable[[LipActivity], np.ndarray]) -> np.ndarray:
        rows, edges_ms, now, lately = self.activity
        found = judge(self.activity)
        for own in (rows.ids == face for face in np.unique(rows.ids)):
            alone = FaceRows(*(each[own] for each in rows))
            found[own] = judge(LipActivity(alone, edges_ms, now[own], lately[own]))
        return found


def labelled(clip: Clip, labels: pd.DataFrame, detector: YuNet) -> Iterator[Labelled]:
    corner, size = np.hsplit(labels[_BOX].to_numpy() / np.tile((clip.width, clip.height), 2), 2)
    with TemporaryDirectory() as folder:
        labels[["frame", *_BOX]].to_csv(boxes := Path(folder, "boxes.csv"), index=False)
        for kind, each in {"found": clip, "given": replace(clip, faces=boxes)}.items():
            tables = BoxTables([Stimulus(each, "", None, None, None)], None, "utf-8")
            plan = plan_maps([each], Settings(), tables, "speaker", detector=detector)
            chunks, (extractor, lips, _) = plan.chunks[clip.name], plan.speech_sources[clip.name]
            motion, faces = lip_motion(chunks, lips), shown_faces(chunks, extractor)
            rows = FaceRows(faces.frames, faces.tracks, motion[faces.rows])
            known = labels["frame"].to_numpy(), np.hstack([corner, corner + size])
            match = best_fits(faces.frames, face_bounds(faces.boxes), *known)
            if (match < 0).any() or len(set(match)) < len(match):
                raise ValueError(f"{clip.name} has faces that are not labelled.")
            truth = labels["speaking"].to_numpy(bool)
            activity = LipActivity.of(rows, frame_edges_ms(clip.times_ms))
            silent = (~truth).sum() - (~truth[match]).sum()
            yield Labelled(clip.name, kind, activity, truth[match], len(truth), silent)


def learn(examples: Sequence[Labelled]) -> np.ndarray:
    """Fit a logistic regression."""
    x = np.vstack([p for e in examples for p in (predictors(e.activity), e.alone(predictors))])
    y = np.concatenate([np.tile(e.truth, 2) for e in examples])
    weights = np.concatenate([np.repeat([1, _ALONE], len(e.truth)) for e in examples])
    signed = x * np.where(y, 1, -1)[:, None]
    return minimize(lambda rule: weights @ np.logaddexp(0, -signed @ rule), np.zeros(3)).x


def held_out(example: Labelled, rule: np.ndarray) -> dict[str, object]:
    truth, found = example.truth, speaks(example.activity, rule)
    alone = example.alone(lambda activity: speaks(activity, rule))
    frames = pd.Series(found == truth).groupby(example.activity.rows.frames)
    return {
        "faces": example.faces,
        "clip": example.clip,
        "labels": example.labels,
        "right": ((found == truth).sum() + example.unfound_silent) / example.labels,
        "if_all_silent": ((~truth).sum() + example.unfound_silent) / example.labels,
        "whole_frame_right": frames.all().mean(),
        "right_alone": (alone == truth).mean(),
        "speech_found": found[truth].mean(),
        "false_speech": found[~truth].mean(),
    }


def onset_errors_ms(example: Labelled, rule: np.ndarray) -> Iterator[float]:
    """Yield how much later than each labelled onset the nearest found one is, or infinity."""
    (rows, edges_ms, *_), found = example.activity, speaks(example.activity, rule)
    for stretch in rows.stretches():
        true_ms, found_ms = (
            edges_ms[rows.frames[stretch[1:][np.diff(each[stretch].astype(int)) > 0]]]
            for each in (example.truth, found)
        )
        yield from (min([np.inf, *(found_ms - ms)], key=abs) for ms in true_ms)


def main(folder: Path, model: Path) -> None:
    labels = pd.read_csv(folder / "speaking.csv", dtype={"clip": str}).groupby("clip")
    paths = [next(folder.rglob(f"{name}.mp4")) for name in labels.groups]
    examples = [
        example
        for clip in videos_as_clips(paths, None)
        for example in labelled(clip, labels.get_group(clip.name), YuNet.read(model))
    ]
    rules = {c: learn([each for each in examples if each.clip != c]) for c in labels.groups}
    table = pd.DataFrame([held_out(each, rules[each.clip]) for each in examples])
    for faces, own in table.set_index("clip").groupby("faces"):
        scores = own.drop(columns=["faces", "labels"])
        scores.loc["all"] = np.average(scores, axis=0, weights=own["labels"])
        errors_ms = np.array(
            [ms for e in examples if e.faces == faces for ms in onset_errors_ms(e, rules[e.clip])]
        )
        near = errors_ms[abs(errors_ms) < 1000]
        print(f"Faces {faces}", scores.round(3).to_string(), sep="\n")
        print(
            f"{len(near)} of {len(errors_ms)} onsets are found within a second, later by (ms) "
            f"{np.sort(near).round().tolist()}\n"
        )
    print(learn(examples).round(2).tolist())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
