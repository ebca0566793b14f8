"""The text of a polygon's corners."""

import re
from itertools import pairwise

import numpy as np

_NO_CORNERS = np.zeros((0, 2))
_NUMBER = r"[-+]?\d+(?:,\d+)?"
_BETWEEN = r"[\s;()\[\]]+"
_PLAIN_PAIRS = re.compile(r"(?:-?\d+,-?\d+ )+-?\d+,-?\d+")
_AS_SAVED = re.compile(r"(?:[-.0-9]++,[-.0-9]++ )++[-.0-9]++,[-.0-9]++")
_WHOLE_PAIRS = re.compile(rf"(?:{_BETWEEN})?(?:-?\d+,\d+(?:{_BETWEEN}|$)){{6,}}")
_DECIMAL_PAIRS = [
    re.compile(rf"(?:[(\[]?{_NUMBER}{within}{_NUMBER}[)\]]?(?:{between}|$)){{3,}}")
    for within, between in ((r";\s*", r",?\s+"), (r"\s+", r"\s*;\s*"), (r",\s+", r"\s*;\s*"))
]


def corners(points: str) -> np.ndarray:
    """Return (corners, 2), which has none if the text is not pairs of numbers."""
    if not points:
        return _NO_CORNERS
    is_plain = _AS_SAVED.fullmatch(points)  # a followed area has one such text for every frame
    words = points.replace(",", " ").split() if is_plain else re.findall(r"[^\s,;()\[\]]+", points)
    # Three numbers between two spaces hold a decimal comma, and two pairs would read as four.
    if not is_plain and re.search(
        r",[^\s,;]+,[^\s,;]+,?[\s;]|[\s;][^\s,;]+,[^\s,;]+,[^\s,;]", points
    ):
        return _NO_CORNERS
    try:
        found = np.array(words, float).reshape(-1, 2)
    except ValueError:
        return _NO_CORNERS
    return found if np.isfinite(found).all() else _NO_CORNERS


def with_decimal_points(points: str) -> str:
    """Replace the commas that can only be decimal marks, as other marks set the numbers apart.

    >>> with_decimal_points("1,5;2 9,5;2 5;8,25"), with_decimal_points("1,2; 9,2; 5,8")
    ('1.5;2 9.5;2 5;8.25', '1,2; 9,2; 5,8')
    """
    if "." in points or "," not in points or _PLAIN_PAIRS.fullmatch(points):
        return points
    words = re.split(_BETWEEN, points.strip("()[]; "))
    mixed = any("," not in word for word in words) and all(
        re.fullmatch(_NUMBER, word) for word in words
    )
    if mixed or any(form.fullmatch(points) for form in _DECIMAL_PAIRS):
        return re.sub(r"(?<=\d),(?=\d)", ".", points)
    return points


def may_have_decimal_commas(points: str) -> bool:
    """Whether `100,5 80,25 ...` makes less sense as pairs than as one number after another.

    Such numbers, taken for pairs, zigzag between the x and the y of each true corner.
    """
    if points.count(",") % 2 or not _WHOLE_PAIRS.fullmatch(points):
        return False
    numbers = list(map(int, re.findall(r"-?\d+", points)))
    across, lowest = numbers[::2], max(numbers[1::2])
    rightward = [b > a for a, b in pairwise([*across, across[0]]) if a != b]
    reversals = sum(a != b for a, b in pairwise(rightward + rightward[:1]))
    if re.search(r",0\d", points) or lowest < 10 or (lowest < 100 and reversals > 2):
        return True
    return reversals > len(across) / 2 and _crosses_itself(corners(points))


def _crosses_itself(outline: np.ndarray) -> bool:
    sides, to_corner = np.roll(outline, -1, axis=0) - outline, outline - outline[:, None]
    turns = sides[:, None, 0] * to_corner[..., 1] - sides[:, None, 1] * to_corner[..., 0]
    straddles = turns * np.roll(turns, -1, axis=1) < 0
    return bool((straddles & straddles.T).any())
