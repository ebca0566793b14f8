"""What happens in each trial: where gaze is at its event, and when it visits which area."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from salfuse.analysis.observers.regions import inside, showing
from salfuse.analysis.observers.trials import ClipTrials
from salfuse.analysis.observers.visits import ROUNDING_MS, Runs, VisitRule, find_gaps, find_visits
from salfuse.maps.dwell_areas import Area
from salfuse.quality.clip_gaze import Positions


class Targets(NamedTuple):
    """The areas that some names stand for, which differ between trials for an event's roles."""

    areas: list[Area]
    """With a set for each of the scored times."""
    chosen: dict[str, np.ndarray]
    """By name, (slots, viewings): an index of `areas`, or -1."""
    trials: ClipTrials
    edges_ms: np.ndarray
    """Of the clip's frames."""
    rule: VisitRule
    window_ms: tuple[float, float]
    """The part of each trial in which looks count, from its event."""
    bins_ms: np.ndarray
    """The times since an event at which a curve is taken."""

    def by_time(self, name: str, times_ms: np.ndarray) -> np.ndarray:
        """Return `chosen` as (times, viewings)."""
        slots = self.trials.slots_at(times_ms)
        return np.where(slots >= 0, np.take_along_axis(self.chosen[name], slots, axis=0), -1)

    def showing(self, chosen: np.ndarray) -> np.ndarray:
        """Return whether the areas that are `chosen`, (times, viewings), have an outline."""
        shows = np.column_stack([*map(showing, self.areas), np.zeros(len(chosen), bool)])
        return np.take_along_axis(shows, chosen, axis=1)

    def inside(self, chosen: np.ndarray, positions: Positions) -> np.ndarray:
        """Return whether the positions, (..., times, viewings), are in the areas `chosen`."""
        found = np.zeros(positions.x.shape, bool)
        for index in np.unique(chosen[chosen >= 0]):
            times, viewings = np.nonzero(chosen == index)
            x, y = (each[..., times, viewings] for each in positions[:2])
            found[..., times, viewings] = inside(self.areas[index], times, x, y)
        return found


class Outcome(IntEnum):
    """What became of a trial. Only the first two have a latency."""

    LOOKED = 0
    NO_LOOK = 1
    ALREADY_THERE = 2
    LOST = 3
    NOT_SHOWN = 4


class Looks:
    """Takes gaze in every frame of a clip. Results are (draws, slots, viewings)."""

    def __init__(self, targets: Targets, positions: Positions) -> None:
        self.targets, self.positions = targets, positions
        self._visits: dict[int, Runs] = {}
        draws, _, viewings = positions.x.shape
        trials, edges_ms, (start_ms, end_ms) = targets.trials, targets.edges_ms, targets.window_ms
        self.ends_ms = np.minimum(trials.events_ms + end_ms, trials.ends_ms.clip(max=edges_ms[-1]))
        middles_ms = (edges_ms[1:] + edges_ms[:-1]) / 2
        moments_ms = trials.events_ms, trials.events_ms + start_ms, self.ends_ms
        self._sequence, self._event, self._start, self._stop = np.broadcast_arrays(
            np.arange(draws * viewings).reshape(draws, 1, viewings),
            *np.searchsorted(middles_ms, moments_ms),
        )

    def first_looks(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return each trial's `Outcome`, and its latency in ms or NaN.

        A trial without a look counts as the window's end, which gives a restricted mean. Slow
        trials have more time for a gap, so to drop them for any would make the mean too short.
        """
        edges_ms, events_ms = self.targets.edges_ms, self.targets.trials.events_ms
        first = self._next_visit(name)
        until = np.minimum(first, self._stop).astype(int)
        # A look that began in a gap is dated to its middle.
        unseen = np.minimum(self._gaps.next_start(self._sequence, until - 1), until).astype(int)
        looks_ms = (edges_ms[unseen] + edges_ms[until]) / 2
        outcomes = np.select(
            [
                ~self._is_shown(name),
                first <= self._event,
                self._starts_lost | self._loses_track(until),
                (first < self._stop) & (looks_ms < edges_ms[self._start]),
                first < self._stop,
            ],
            [
                Outcome.NOT_SHOWN,
                Outcome.ALREADY_THERE,
                Outcome.LOST,
                Outcome.ALREADY_THERE,
                Outcome.LOOKED,
            ],
            Outcome.NO_LOOK,
        )
        latencies_ms = np.where(outcomes == Outcome.LOOKED, looks_ms, self.ends_ms) - events_ms
        return outcomes, np.where(outcomes <= Outcome.NO_LOOK, latencies_ms, np.nan)

    def visits(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return how many visits begin in the window, and their total ms; NaN if none could."""
        counts, totals_ms = np.full((2, *self._sequence.shape), np.nan)
        for trials, visits in self._by_area(name):
            sequence = self._sequence[trials]
            first, stop = (visits.rank(sequence, f[trials]) for f in (self._start, self._stop))
            running_ms = np.append(0, np.cumsum(visits.lengths_ms(self.targets.edges_ms)))
            counts[trials], totals_ms[trials] = stop - first, running_ms[stop] - running_ms[first]
        seen = np.pad(np.cumsum(self._by_sequence(self.exists), axis=1), ((0, 0), (1, 0)))
        has_gaze = seen[self._sequence, self._stop] > seen[self._sequence, self._start]
        unknown = np.where(has_gaze & self._is_shown(name), 0, np.nan)
        return counts + unknown, totals_ms + unknown

    def starts(self) -> np.ndarray:
        """Return where gaze is at the event: `target`, `distractor`, `elsewhere` or `lost`."""
        roles = [role for role in ("target", "distractor") if role in self.targets.chosen]
        there = [self._next_visit(role) <= self._event for role in roles]
        return np.select([*there, self._starts_lost], [*roles, "lost"], "elsewhere")

    @cached_property
    def exists(self) -> np.ndarray:
        """(draws, frames, viewings). Added error loses gaze off the picture, like real error."""
        x, y, _ = self.positions
        return (x >= 0) & (x < 1) & (y >= 0) & (y < 1)

    @cached_property
    def _gaps(self) -> Runs:
        return find_gaps(self._by_sequence(self.exists), self.targets.edges_ms, self.targets.rule)

    @property
    def _starts_lost(self) -> np.ndarray:
        return self._gaps.next_start(self._sequence, self._event) <= self._event

    def _loses_track(self, until: np.ndarray) -> np.ndarray:
        """Return whether a gap has grown too long between the event and these frames."""
        edges_ms, most_ms = self.targets.edges_ms, self.targets.rule.most_gap_ms + ROUNDING_MS
        long_gaps = self._gaps.take(self._gaps.lengths_ms(edges_ms) > most_ms)
        start = np.minimum(long_gaps.next_start(self._sequence, self._event), until).astype(int)
        return edges_ms[until] - edges_ms[start] > most_ms

    def _next_visit(self, name: str) -> np.ndarray:
        """Return the first frame of the visit that is under way at the event, or of the next."""
        first = np.full(self._sequence.shape, np.inf)
        for trials, visits in self._by_area(name):
            first[trials] = visits.next_start(self._sequence[trials], self._event[trials])
        return first

    def _is_shown(self, name: str) -> np.ndarray:
        """Return whether the area shows at any time in the window."""
        chosen, found = self.targets.chosen[name], np.zeros(self._start.shape[1:], bool)
        for index in np.unique(chosen[chosen >= 0]):
            frames = np.append(0, np.cumsum(showing(self.targets.areas[index])))
            found |= (chosen == index) & (frames[self._stop[0]] > frames[self._start[0]])
        return found

    def _by_area(self, name: str) -> Iterator[tuple[np.ndarray, Runs]]:
        """Yield, for each area that a name stands for, in which trials it does, and its visits."""
        chosen = self.targets.chosen[name]
        for index in np.unique(chosen[chosen >= 0]).tolist():
            if index not in self._visits:
                hits = self._by_sequence(inside_by_frame(self.targets.areas[index], self.positions))
                self._visits[index] = find_visits(hits, self.targets.edges_ms, self.targets.rule)
            trials = (chosen == index) & (self._start < self._stop)
            yield trials, self._visits[index]

    @staticmethod
    def _by_sequence(values: np.ndarray) -> np.ndarray:
        return values.swapaxes(1, 2).reshape(-1, values.shape[1])


def inside_by_frame(area: Area, positions: Positions) -> np.ndarray:
    """Return whether the positions, (..., frames, viewings), are in an area."""
    found, frames = np.zeros(positions.x.shape, bool), np.flatnonzero(showing(area))
    x, y = (each[..., frames, :] for each in positions[:2])
    found[..., frames, :] = inside(area, frames[:, None], x, y)
    return found
