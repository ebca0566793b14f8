"""Phrases that messages about input share."""

import re
from collections.abc import Iterable, Sequence


def some(names: Iterable[str], limit: int = 6) -> str:
    """Quote the first few names.

    >>> some("abc", limit=2)
    "'a', 'b' and 1 more"
    """
    unique = list(dict.fromkeys(names))
    shown = ", ".join(repr(name[:80]) for name in unique[:limit]) or "none"
    return shown + (f" and {len(unique) - limit} more" if len(unique) > limit else "")


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun.

    >>> counted(1, "clip"), counted(1200, "clip"), counted(2, "category", "categories")
    ('1 clip', '1,200 clips', '2 categories')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """Write a share as every sentence and figure does: with a decimal only if it is small.

    >>> percent(0.314), percent(0.0314), percent(0.0001)
    ('31%', '3.1%', '0%')
    """
    return f"{share:.{int(0.0005 <= abs(share) < 0.0995)}%}"


def joined(words: Sequence[str]) -> str:
    """List words as a sentence does.

    >>> joined("abc"), joined("a")
    ('a, b and c', 'a')
    """
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def natural_order(name: str) -> tuple[tuple[str | int, ...], str]:
    """Sort names as people do.

    >>> sorted(["P10", "P2"], key=natural_order)
    ['P2', 'P10']
    """
    parts = re.split(r"([0-9]{1,18})", name)
    return tuple(int(part) if i % 2 else part for i, part in enumerate(parts)), name


def comma_separated(names: str | Iterable[str]) -> list[str]:
    """Return the names in a list, or in one text with commas."""
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]
