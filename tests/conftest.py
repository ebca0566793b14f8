import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def _unavailable(reason):
    """Skip in a bare clone; in CI nothing may be missing."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def unavailable():
    return _unavailable


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        _unavailable("needs the reference data in ../shared")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SALFUSE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def cli():
    """Run the real command in its own process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "salfuse", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", **options)

    return run
