import numpy as np
import pytest

from salfuse.features.people.identities import identities

FRAMES = np.arange(500)


def ids_of(*paths, cut=None):
    """Each path is frames at 25 a second, x and size. Return each one's ids, in order of time."""
    rows = [
        (frame, number, x, size)
        for number, path in enumerate(paths)
        for frame, x, size in zip(*np.broadcast_arrays(*path), strict=True)
    ]
    frame, number, x, size = np.array(sorted(rows)).T
    faces = np.column_stack([x, np.full(len(x), 0.5), size, size])
    ids = identities(frame.astype(int), faces, 1 * ((cut or 0) <= FRAMES), FRAMES * 40.0)
    assert len({*zip(frame, ids, strict=True)}) == len(ids)
    return [list(dict.fromkeys(ids[number == each])) for each in range(len(paths))]


def test_faces_that_turn_away_come_back_as_themselves():
    left, right = np.r_[:50, 300:500], np.r_[:60, 200:500]
    assert ids_of((left, 0.4, 0.1), (right, 0.48, 0.1)) == [[0], [1]]


def test_a_walker_comes_out_from_behind_a_pillar():
    frames = np.r_[:30, 55:80]
    assert ids_of((frames, 0.1 + 0.01 * frames, 0.1)) == [[0]]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((FRAMES[:50], 0.5, 0.1), (FRAMES[60:], 0.7, 0.1)),
        ((FRAMES[:50], 0.5, 0.1), (FRAMES[60:], 0.5, 0.2)),
        ((FRAMES[:50], 0.5, 0.1), (FRAMES[450:], 0.5, 0.1)),
        ((FRAMES[:50], 0.98, 0.1), (FRAMES[150:], 0.98, 0.1)),
        ((FRAMES[:40], 0.1 + 0.01 * FRAMES[:40], 0.1), (FRAMES[150:], 0.5, 0.1)),
    ],
    ids=["elsewhere", "larger", "much later", "by the same door", "where a walker was"],
)
def test_another_person_gets_another_id(first, second):
    assert ids_of(first, second) == [[0], [1]]


@pytest.mark.parametrize("frames", [FRAMES, np.r_[:90, 110:200]])
def test_no_id_crosses_a_cut(frames):
    assert ids_of((frames, 0.5, 0.1), cut=100) == [[0, 1]]


@pytest.mark.parametrize("seed", range(5))
def test_flickering_neighbours_each_keep_one_id(seed):
    rng = np.random.default_rng(seed)
    seen = [FRAMES[(rng.random(50) < 0.6).repeat(10) | (FRAMES < 5)] for _ in range(5)]
    paths = [(f, 0.2 + 0.15 * n + rng.normal(0, 0.004, len(f)), 0.1) for n, f in enumerate(seen)]
    assert ids_of(*paths) == [[0], [1], [2], [3], [4]]
