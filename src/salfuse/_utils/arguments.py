"""Checking the arguments of public functions against their annotations, once, at the door."""

import inspect
import os
import reprlib
from collections import abc
from collections.abc import Callable
from functools import cache, partial, wraps
from numbers import Real
from pathlib import Path
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    InstanceOf,
    TypeAdapter,
    ValidationError,
)

from salfuse._utils.errors import InputError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
_KINDS: dict[Any, str] = {
    NoneType: "None",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
    np.ndarray: "an array",
    abc.Callable: "a function",
    abc.Mapping: "a dict",
}
_PLAIN = (Any, NoneType, bool, int, float, str, Path, abc.Callable)
"""pydantic checks these. Of any other class, the instance is taken as it is."""


def checked(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Hand a function its arguments as the plain types that it declares, or raise `InputError`.

    numpy's numbers stand for Python's, arrays, series and generators for lists, and paths for text.
    Unlike `pydantic.validate_call`, this leaves alone the `TypeError` of a misspelt argument, and
    builds nothing until a function is called.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            if (hint := signature.parameters[name].annotation) is signature.empty:  # `self`
                continue
            try:
                bound.arguments[name] = _adapter(hint).validate_python(value)
            except ValidationError:
                raise InputError(f"{name} cannot be {_shown(value)}. Give {_kind(hint)}.") from None
        return function(*bound.args, **bound.kwargs)

    return call


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(_schema(hint))


def _schema(hint: Any) -> Any:
    """Return the type that tells pydantic what may stand for a `hint`."""
    origin, parts = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        # A path is kept as one, and a number can be a name but not a file's.
        file_name = Annotated[InstanceOf[str], AfterValidator(partial(_prepared, kind=str))]
        choices = tuple(file_name if p is str and Path in parts else _schema(p) for p in parts)
        return Annotated[Union[choices], Field(union_mode="left_to_right")]  # noqa: UP007
    if origin in (abc.Sequence, tuple, abc.Mapping):
        container = {abc.Sequence: list, abc.Mapping: dict}.get(origin, origin)
        schema = GenericAlias(container, tuple(map(_schema, parts)))
    else:
        schema = origin if origin in _PLAIN else InstanceOf[origin]  # type: ignore[misc,valid-type]
    return Annotated[schema, BeforeValidator(partial(_prepared, kind=origin))]


def _prepared(value: Any, kind: Any) -> Any:
    """Convert what pydantic does not know, and refuse what it would convert by guessing."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0):
        value = value.item()
    if kind is Any:
        return value
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if (
        _is_too_large(value)
        or (kind in (int, float) and not is_number)
        or (kind is bool and not isinstance(value, int))
        or (kind in (abc.Sequence, tuple, abc.Mapping) and hasattr(value, "columns"))
    ):
        raise ValueError
    if kind in (str, Path) and isinstance(value, os.PathLike):
        value = os.fspath(value)
    if kind is str and is_number and isinstance(value, int):
        return str(value)
    if kind in (str, Path) and (not isinstance(value, str) or not value or "\0" in value):
        raise ValueError
    if kind is abc.Mapping and hasattr(value, "items"):
        return dict(value.items())
    return np.asarray(value) if kind is np.ndarray and isinstance(value, list | tuple) else value


def _is_too_large(value: Any) -> bool:
    return isinstance(value, int) and abs(value) >= 2**63


def _kind(hint: Any) -> str:
    origin, parts = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        kinds = [_kind(part) for part in parts if not (part is str and Path in parts)]
        return ", or ".join(dict.fromkeys(kinds))
    if origin is abc.Sequence:
        return f"a list in which each is {_kind(parts[0])}"
    if origin is tuple:
        return f"a pair in which each is {_kind(parts[0])}"
    if origin is abc.Mapping and parts[1] not in (Any, object):
        return f"a dict in which each value is {_kind(parts[1])}"
    return _KINDS.get(origin) or f"a {getattr(origin, '__name__', origin)}"


def _shown(value: Any) -> str:
    if _is_too_large(value):
        return "so large"
    plain = isinstance(value, str | Real | list | tuple | dict | NoneType | os.PathLike)
    return reprlib.repr(value) if plain else f"a {type(value).__name__}"
