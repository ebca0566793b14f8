"""Finding a study's gaze files, telling the format of each, and handing it to its reader."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.io.file_names import (
    DHF1K_NAME,
    DIEM_NAME,
    bids_run,
    file_stem,
    local_path,
    matching_files,
    name_fields,
)
from salfuse.io.gaze.recording import Recording
from salfuse.io.gaze.table_reader import open_gaze_table, read_gaze_table
from salfuse.io.gaze.trackers import FORMATS
from salfuse.io.gaze.trial import Trial

_NEEDS_EXPORT = {
    ".edf": "Convert it to ASC with SR Research's edf2asc",
    ".idf": "Export its raw data from BeGaze",
}
_MATLAB_SETS = ("coutrot", "ledov", "hevc", "osie", "scene")


def find_files(folder: Path, patterns: Sequence[str], others: Sequence[Path]) -> list[Path]:
    """Return each file once, in natural order; a glob never matches one of `others`."""
    found: dict[Path, Path] = {}
    for pattern in patterns:
        paths = matching_files(folder, pattern, others)
        if not paths:
            raise InputError(f"No gaze file matches {local_path(folder, pattern)}. Check `gaze`.")
        for path in paths:
            found.setdefault(path.resolve(), path)
    return list(found.values())


def read_trials(source: Sequence[Path] | pd.DataFrame, recording: Recording) -> Iterator[Trial]:
    """Yield the trials of every file; one that cannot be read gives a trial with a `fault`."""
    if isinstance(source, pd.DataFrame):
        for trial in read_gaze_table(open_gaze_table(source, recording), recording):
            if not trial.observer:
                raise InputError("The gaze table names no observer. Set columns.observer.")
            yield trial
        return
    for paths in _recordings(source, recording):
        fields = name_fields(paths[0], recording.file_name)
        try:
            yield from read_recording(paths, recording)
        except InputError as fault:
            stem = file_stem(paths[0])
            for table_format in FORMATS:
                stem = stem.removesuffix(table_format.file_suffix)
            observer, clip = fields.get("observer", stem), fields.get("clip", "")
            yield Trial(str(paths[0]), [], observer, clip, fault=fault)


def read_recording(paths: list[Path], recording: Recording) -> Iterator[Trial]:
    """Yield one recording's trials, labelled by its file's name where `file_name` says how."""
    fields = name_fields(paths[0], recording.file_name)
    conditions = {k: v for k, v in fields.items() if k not in ("observer", "clip", "viewing")}
    for trial in _read(family_of(paths[0], recording.format), paths, recording, fields):
        trial.observer = fields.get("observer") or trial.observer or file_stem(paths[0])
        trial.stimulus = fields.get("clip") or trial.stimulus
        trial.media = () if "clip" in fields else trial.media
        trial.viewing = fields.get("viewing") or trial.viewing
        trial.conditions |= conditions
        yield trial


def family_of(path: Path, stated: str | None = None) -> str:
    """Return the reader for a file: eyelink, bids, iohub, matlab, diem, dhf1k or table."""
    if stated:
        own_reader = stated in ("eyelink", "bids", "iohub", "diem", "dhf1k")
        return stated if own_reader else "matlab" if stated in _MATLAB_SETS else "table"
    suffix, stem = Path(path.name.lower().removesuffix(".gz")).suffix, file_stem(path)
    if suffix in _NEEDS_EXPORT:
        raise InputError(f"{path} is in its tracker's own binary format. {_NEEDS_EXPORT[suffix]}.")
    if path.is_dir() or DHF1K_NAME.fullmatch(stem):
        return "dhf1k"
    if suffix == ".mat":
        return "matlab"
    if suffix in (".hdf5", ".h5"):
        return "iohub"
    if stem.endswith("_physio"):
        return "bids"
    if path.parent.name == "event_data" or DIEM_NAME.fullmatch(stem):
        return "diem"
    with path.open("rb") as stream:
        converted = stream.read(17) == b"** CONVERTED FROM"
    return "eyelink" if converted or suffix == ".asc" else "table"


def _recordings(paths: Sequence[Path], recording: Recording) -> list[list[Path]]:
    """Return each recording's files; only BIDS has several, one for each eye."""
    found: dict[Path, list[Path]] = {}
    for path in paths:
        is_bids = family_of(path, recording.format) == "bids"
        found.setdefault(bids_run(path) if is_bids else path, []).append(path)
    return list(found.values())


def _read(
    family: str, paths: list[Path], recording: Recording, named_by_file: Collection[str]
) -> Iterable[Trial]:
    """Import only the reader that is needed, which keeps every run's start quick."""
    match family:
        case "eyelink":
            from salfuse.io.gaze.eyelink import read_asc

            return read_asc(paths[0], recording)
        case "bids":
            from salfuse.io.gaze.bids import read_bids

            return read_bids(paths, recording)
        case "iohub":
            from salfuse.io.gaze.iohub import read_iohub

            return read_iohub(paths[0], recording)
        case "matlab" | "diem" | "dhf1k":
            from salfuse.io.public_sets.videos import READERS

            return READERS[family](paths[0], recording)
    return read_gaze_table(open_gaze_table(paths[0], recording), recording, named_by_file)
