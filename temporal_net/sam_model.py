"""Fetching and loading SAM 2. torch is imported only when it is loaded."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from salfuse._utils.errors import InputError
from salfuse._utils.hub import hub_file

if TYPE_CHECKING:  # torch is optional
    from salfuse.temporal_net.sam import Sam

SAM = "facebook/sam2.1-hiera-tiny"


def sam_files() -> tuple[Path, Path]:
    """Return its configuration and its weights, downloading them the first time."""
    if missing := [name for name in ("torch", "transformers") if not find_spec(name)]:
        raise InputError(
            f"Following needs {' and '.join(missing)}. "
            'In the salfuse folder, run: pip install -e ".[follow]"'
        )
    try:
        what = f"The network {SAM}"
        return hub_file(SAM, "config.json", what), hub_file(SAM, "model.safetensors", what)
    except InputError as error:
        raise InputError(f"{error} Run once with a connection.") from error


@cache
def load_sam(device: str) -> "Sam":
    """It is loaded once in a process."""
    files = sam_files()
    from salfuse.temporal_net.sam import Sam

    return Sam(*files, device)
