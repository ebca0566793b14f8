"""Finding a study's gaze files, and the reader for each."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from salfuse.clips import local_path
from salfuse.errors import InputError
from salfuse.gaze.names import file_stem, name_fields
from salfuse.gaze.table_reader import open_gaze_table, read_gaze_table
from salfuse.gaze.trial import Trial
from salfuse.study_file import Recording
from salfuse.wording import natural_order


def find_files(folder: Path, patterns: Sequence[str], others: Sequence[Path]) -> list[Path]:
    """Return each file once, in natural order; a glob never matches one of `others`."""
    found: dict[Path, Path] = {}
    taken = {path.resolve() for path in others}
    for pattern in patterns:
        paths = [local_path(folder, pattern)]
        if not paths[0].exists():
            names = glob.glob(pattern.replace("\\", "/"), root_dir=folder, recursive=True)  # noqa: PTH207
            paths = [folder / name for name in sorted(names, key=natural_order)]
            # Excel keeps a lock file next to an open workbook.
            paths = [p for p in paths if p.resolve() not in taken and not p.name.startswith("~$")]
        if not paths:
            raise InputError(f"No gaze file matches {local_path(folder, pattern)}. Check `gaze`.")
        for path in paths:
            found.setdefault(path.resolve(), path)
    return list(found.values())


def read_trials(source: Sequence[Path] | pd.DataFrame, recording: Recording) -> Iterator[Trial]:
    if isinstance(source, pd.DataFrame):
        yield from read_gaze_table(open_gaze_table(source, recording), recording)
        return
    for path in source:
        fields = name_fields(path, recording.file_name)
        for trial in read_gaze_table(open_gaze_table(path, recording), recording, fields):
            trial.observer = fields.get("observer") or trial.observer or file_stem(path)
            trial.stimulus = fields.get("clip") or trial.stimulus
            trial.viewing = fields.get("viewing") or trial.viewing
            trial.conditions |= {
                name: value
                for name, value in fields.items()
                if name not in ("", "observer", "clip", "viewing")
            }
            yield trial
