"""Everybody's dwell on what the events name as their target and their distractor."""

from collections.abc import Iterator

import numpy as np

from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.stats.means import ratio


def target_dwell(gaze: StudyGaze) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    """Yield each role with, by clip, its dwell in every frame; NaN unless it shows in a trial."""
    for role in gaze.trials.roles:
        by_clip = {}
        for name, clip in gaze.clips.items():
            times_ms = clip.frame_middles_ms
            targets = gaze.trials.targets(name, [role], (), np.arange(len(times_ms)))
            chosen = targets.by_time(role, times_ms)
            counted = targets.showing(chosen) & clip.positions.exists
            hits = targets.inside(chosen, clip.positions) & counted
            by_clip[name] = ratio(hits.sum(axis=1), counted.sum(axis=1))
        yield role, by_clip
