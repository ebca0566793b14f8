"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something given to salfuse cannot be used; the message says where and what to do."""


@contextmanager
def as_input_error(*kinds: type[Exception], where: str = "") -> Iterator[None]:
    """Turn the named errors of an engine or library into an `InputError` about `where`."""
    try:
        yield
    except kinds as error:
        raise InputError(f"{where}: {error}" if where else str(error)) from error
