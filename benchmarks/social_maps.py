"""Measure faces, eyes, mouths and bodies against references: the figures of docs/maps.md.

    python benchmarks/social_maps.py OFFICE FACES

OFFICE is the study folder of Keles and others' sample, with reference/faces.csv (InsightFace) and
reference/people.npz (DensePose). FACES is that of Xu and others' clips, with their boxes.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from timing import header, row

import salfuse
from salfuse.analysis.observers import dwell
from salfuse.features.outlines import boxes, gather
from salfuse.features.people.faces import showing
from salfuse.features.people.parts import part_boxes
from salfuse.maps.plan import plan_study
from salfuse.maps.stack import Stack
from salfuse.study.dataset import Clip, Dataset

BOX = ["x", "y", "width", "height"]
LANDMARKS = [f"{name}_{axis}" for name in ("eye1", "eye2", "mouth1", "mouth2") for axis in "xy"]
LEAST_WIDTH, LEAST_IOU = 0.03, 0.3


def stacks(study: Dataset, clip: Clip, features: str) -> list[Stack]:
    return list(map(Stack, plan_study(study, features).chunks[clip.name]))


def as_tracks(table: pd.DataFrame, clip: Clip) -> np.ndarray:
    """Return a reference's faces in the columns of a detector."""
    corners, sizes = np.hsplit(table[BOX].to_numpy(), 2)
    middles = corners + sizes / 2
    ways = table.reindex(columns=LANDMARKS).to_numpy() - np.tile(middles, 4)
    return np.hstack([middles, sizes, ways]) / np.tile([clip.width, clip.height], 6)


def overlaps(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    (middles, sizes), (other_middles, other_sizes) = (
        np.split(each[..., :4], 2, axis=-1) for each in (some[:, None], others)
    )
    reach = (sizes + other_sizes) / 2 - abs(middles - other_middles)
    shared = reach.clip(0, np.minimum(sizes, other_sizes)).prod(axis=2)
    return shared / (sizes.prod(axis=2) + other_sizes.prod(axis=1) - shared)


def faces_row(study: Dataset, clip: Clip, table: pd.DataFrame, frames: range) -> None:
    found = []
    for stack in stacks(study, clip, "face"):
        maps, own = stack.maps_of("face"), np.arange(stack.chunk.start, stack.chunk.stop)
        found += [showing(each[None])[1] for each in maps.scalars["tracks"][maps.rows(own)]]
    reference, pairs, counts = as_tracks(table, clip), [], np.zeros(2)
    for frame in frames:
        true, ours = reference[table["frame"] == frame], found[frame]
        shared = overlaps(true, ours)
        matched = zip(*linear_sum_assignment(-shared), strict=True)
        pairs += [(true[a], ours[b, :12]) for a, b in matched if shared[a, b] > LEAST_IOU]
        counts += (true[:, 2] > LEAST_WIDTH).sum(), len(ours)
    true, ours = np.swapaxes(pairs, 0, 1)
    steps = (np.tile((ours - true)[:, :2], 4) + (ours - true)[:, 4:]).reshape(-1, 2, 2, 2).mean(2)
    errors = np.linalg.norm(steps * (1, clip.height / clip.width), axis=2) / true[:, 2:3]
    shares = (true[:, 2] > LEAST_WIDTH).sum() / counts[0], 1 - len(pairs) / counts[1]
    cells = [*(f"{each:.1%}" for each in shares), *np.median(errors, axis=0).round(3)]
    row(f"{clip.name}, frames {frames[0]} to {frames[-1]}", int(counts[0]), *cells)


def dwell_rows(study: Dataset, table: pd.DataFrame, frames: range) -> None:
    clip, size = study.clips[0], (study.clips[0].width, study.clips[0].height)
    gaze, reference = study.gaze[clip.name], as_tracks(table, clip)
    used = np.isin(gaze.frame, frames)
    shapes = {"whole_face": boxes(table[BOX].to_numpy() / (size * 2))}
    for name in ("eyes", "mouth"):
        shapes[name] = boxes(*part_boxes(reference, name, size), size[0] / size[1])
    parts = stacks(study, clip, "face,eyes,mouth")
    for name, own in shapes.items():
        outlines = gather(clip.frames, [(table["frame"].to_numpy(), own)])
        seen = [gaze.between(stack.chunk.start, stack.chunk.stop) for stack in parts]
        ours = [
            dwell.inside(s.outlines(name), g.frame, g.x, g.y)
            for s, g in zip(parts, seen, strict=True)
        ]
        inside = {"ours": np.concatenate(ours), "true": outlines.inside(gaze.frame, gaze.x, gaze.y)}
        shares = pd.DataFrame(inside)[used].groupby(gaze.viewing[used]).mean()
        means = shares.groupby(study.viewings["group"]).mean()
        cells = [f"{means.loc['ASD', each]:.1%}, {means.loc['TD', each]:.1%}" for each in inside]
        row(f"`{name}`", f"{frames[0]} to {frames[-1]}", f"{shares.corr().iloc[0, 1]:.3f}", *cells)


def body_iou(study: Dataset, path: Path) -> float:
    with np.load(path) as parts:
        people = sum(parts[name].astype(int) for name in parts) > 127
    y, x = (np.indices(people.shape[1:]) + 0.5) / np.reshape(people.shape[1:], (2, 1, 1))
    ours = np.concatenate(
        [
            dwell.inside(stack.outlines("body"), np.arange(stack.chunk.frames)[:, None, None], x, y)
            for stack in stacks(study, study.clips[0], "body")
        ]
    )
    return (ours & people).sum() / (ours | people).sum()


def main(office_folder: Path, faces_folder: Path) -> None:
    office, talks = (salfuse.read_study(f / "study.toml") for f in (office_folder, faces_folder))
    table = pd.read_csv(office_folder / "reference/faces.csv")
    header("Clip", "Faces", "Found", "False", "Eyes off by", "Mouth off by")
    for frames in (range(300), range(300, 600), range(600)):
        faces_row(office, office.clips[0], table, frames)
    unboxed = tuple(replace(clip, faces=None) for clip in talks.clips)
    searched = replace(talks, clips=unboxed, settings=office.settings)
    for clip in talks.clips:
        faces_row(searched, clip, pd.read_csv(clip.faces), range(clip.frames))
    header("Dwell on", "Frames", "r over observers", "Autistic, control", "By the reference")
    for frames in (range(300, 600), range(600)):
        dwell_rows(office, table, frames)
    print(f"\nIoU of body: {body_iou(office, office_folder / 'reference/people.npz'):.3f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
