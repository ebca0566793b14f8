"""The text of a polygon's corners."""

import re

import numpy as np

_NO_CORNERS = np.zeros((0, 2))
_NUMBER = r"[-+]?\d+(?:,\d+)?"
_BETWEEN = r"[\s;()\[\]]+"
_DECIMAL_PAIRS = [
    re.compile(rf"(?:[(\[]?{_NUMBER}{within}{_NUMBER}[)\]]?(?:{between}|$)){{3,}}")
    for within, between in ((r";\s*", r",?\s+"), (r"\s+", r"\s*;\s*"), (r",\s+", r"\s*;\s*"))
]


def corners(points: str) -> np.ndarray:
    """Return (corners, 2), which has none if the text is not pairs of numbers."""
    if not points:
        return _NO_CORNERS
    words = re.findall(r"[^\s,;()\[\]]+", points)
    # Three numbers between two spaces hold a decimal comma, and two pairs would read as four.
    if re.search(r",[^\s,;]+,[^\s,;]+,?[\s;]|[\s;][^\s,;]+,[^\s,;]+,[^\s,;]", points):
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
    words = re.split(_BETWEEN, points.strip("()[]; "))
    with_comma = ["," in word for word in words]
    if "." in points or not any(with_comma):
        return points
    mixed = not all(with_comma) and all(re.fullmatch(_NUMBER, word) for word in words)
    if mixed or any(form.fullmatch(points) for form in _DECIMAL_PAIRS):
        return re.sub(r"(?<=\d),(?=\d)", ".", points)
    return points


def may_have_decimal_commas(points: str) -> bool:
    """Whether `100,5 80,25 ...` makes less sense as pairs than as one number after another.

    Such numbers, taken for pairs, zigzag between the x and the y of each true corner.
    """
    pairs = [word.split(",") for word in re.split(_BETWEEN, points.strip("()[]; "))]
    if len(pairs) < 6 or len(pairs) % 2 or "." in points or len(corners(points)) != len(pairs):
        return False
    if any(re.match(r"0\d", pair[-1]) for pair in pairs):
        return True
    outline = corners(points)
    steps = np.sign(np.roll(outline[:, 0], -1) - outline[:, 0])
    reversals = np.count_nonzero(steps[steps != 0] != np.roll(steps[steps != 0], 1))
    lowest = outline[:, 1].max()
    if lowest < 10 or (lowest < 100 and reversals > 2):
        return True
    return bool(reversals > len(pairs) / 2) and _crosses_itself(outline)


def _crosses_itself(outline: np.ndarray) -> bool:
    sides, to_corner = np.roll(outline, -1, axis=0) - outline, outline - outline[:, None]
    turns = sides[:, None, 0] * to_corner[..., 1] - sides[:, None, 1] * to_corner[..., 0]
    straddles = turns * np.roll(turns, -1, axis=1) < 0
    return bool((straddles & straddles.T).any())
