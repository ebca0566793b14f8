"""Making tables in long form, and taking them apart, in little more memory than their numbers."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
import pandas as pd

_SHARED_ROWS = 8192


def long_table(axes: Mapping[str, Any], **values: np.ndarray) -> pd.DataFrame:
    """Return a row for every combination of the axes' labels; `values` have the axes' shape.

    >>> long_table({"clip": ["a", "b"], "frame": np.arange(2)}, w=np.eye(2)).to_numpy().tolist()
    [['a', 0, 1.0], ['a', 1, 0.0], ['b', 0, 0.0], ['b', 1, 1.0]]
    """
    shape, columns = [len(labels) for labels in axes.values()], dict[str, Any]()
    for position, (name, labels) in enumerate(axes.items()):
        each, cycles = prod(shape[position + 1 :]), prod(shape[:position])
        if isinstance(labels, np.ndarray):
            columns[name] = np.tile(labels.repeat(each), cycles)
        else:
            columns[name] = _repeated(_runs(pd.array(labels), each), cycles)
    numbers = {name: np.asarray(each).flatten() for name, each in values.items()}
    return pd.DataFrame(columns | numbers, copy=False)


def _runs(labels: Any, length: int) -> Any:
    if length < _SHARED_ROWS or not len(labels):
        return labels.repeat(length)
    return _joined([_repeated(labels[at : at + 1], length) for at in range(len(labels))])


def _repeated(cycle: Any, times: int) -> Any:
    """Arrow keeps text in pieces that never change, so one piece can stand many times."""
    if len(cycle) * times < _SHARED_ROWS:
        return cycle.take(np.tile(np.arange(len(cycle)), times))
    per_piece = -(-_SHARED_ROWS // len(cycle))
    piece = cycle if per_piece == 1 else cycle.take(np.tile(np.arange(len(cycle)), per_piece))
    return _joined([piece] * (times // per_piece) + [piece[: times % per_piece * len(cycle)]])


def _joined(pieces: list[Any]) -> Any:
    return pd.concat(map(pd.Series, pieces), ignore_index=True).array


def by_label(table: pd.DataFrame, column: str) -> dict[str, pd.DataFrame]:
    """Split a table by a column. Rows that stand together are not copied."""
    labels = table[column].array
    starts = np.flatnonzero(np.r_[len(table) > 0, np.asarray(labels[1:] != labels[:-1], bool)])
    if len(set(names := list(labels.take(starts)))) < len(starts):
        return dict(iter(table.groupby(column, sort=False)))  # type: ignore[arg-type]
    stops = [*starts[1:], len(table)]
    return {name: table.iloc[a:b] for name, a, b in zip(names, starts, stops, strict=False)}
