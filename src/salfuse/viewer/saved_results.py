"""The results that a folder holds, and whether they still belong to a study."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from salfuse._utils.errors import InputError
from salfuse._utils.wording import joined
from salfuse.analysis import older
from salfuse.analysis.groups import comparison
from salfuse.analysis.groups.shelf import shelved
from salfuse.analysis.observers import results as measures
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.analysis.weights import results
from salfuse.study.dataset import Dataset
from salfuse.study.events.locking import on_common_clock, on_event_clock
from salfuse.study.pseudonyms import Pseudonyms
from salfuse.viewer.staleness import Staleness


class Saved(NamedTuple):
    run: results.Results | None
    compared: comparison.Comparison | None
    measured: measures.Measures | None
    notes: list[str]
    same_observers: set[str]
    """The commands in whose results each observer is the one who has that label in the study."""
    earlier: tuple[comparison.Comparison, ...] = ()
    """The answers to other questions than the latest comparison's."""

    @property
    def terms(self) -> list[str]:
        return self.compared.terms["term"].tolist() if self.compared else []

    @property
    def features(self) -> list[str]:
        records = [each.provenance for each in (self.run, self.compared, self.measured) if each]
        return list(dict.fromkeys(n for each in records for n in each["settings"]["features"]))


def read_folder(folder: Path, study: Dataset, anonymous: bool) -> Saved:
    """Open a folder's results, but for those that cannot be shown. The study has its real names."""
    readers = {"run": results, "compare": comparison, "measure": measures}
    found: dict[str, Any] = {name: each.read_saved(folder) for name, each in readers.items()}
    from_tables = {"run": older.results_from_tables, "compare": older.comparison_from_tables}
    for command, read in from_tables.items():
        if found[command] is None and not older.missing_tables(folder, command):
            found[command] = read(folder)
    found = {command: result for command, result in found.items() if result}
    latest_name = found["compare"].name if "compare" in found else None
    staleness, notes, same_observers = Staleness(study), [], set()
    locked, common = Staleness(with_event_clock(study) or study), Staleness(on_common_clock(study))

    def now(result: Any) -> Staleness:
        """Some measures count from events whatever the study's clock, and a run may not."""
        if isinstance(result, results.Results):
            return common
        is_compared = isinstance(result, comparison.Comparison)
        return locked if is_compared and MEASURES[result.measure].needs_events else staleness

    for command, result in list(found.items()):
        if obstacle := _obstacle(result, now(result).study, anonymous):
            del found[command]
            notes.append(f"The results of salfuse {command} {obstacle}, and are not shown.")
            continue
        record = result.provenance
        if changes := now(result).changes(record):
            notes.append(_changed(changes, f"salfuse {command} wrote its results"))
        if command == "run" or (command == "compare" and result.observer_quality is None):
            continue
        # A pseudonym may be another observer's number now, or somebody else's real name.
        if (
            record.get("anonymous") == anonymous
            and not older.may_have_renamed_observers(record, changes)
            and (not anonymous or staleness.has_same_pseudonyms(record))
        ):
            same_observers.add(command)
        else:
            notes.append(
                f"Each observer's own values from salfuse {command} are not shown. For those, "
                f"repeat it {'with' if anonymous else 'without'} --anonymous."
            )
    latest, earlier = found.get("compare"), []
    for other in filter(None, map(comparison.read_saved, shelved(folder))):
        if other.name == latest_name:
            continue
        name = "an earlier comparison" if anonymous else f"the comparison {other.name}"
        if obstacle := _obstacle(other, now(other).study, anonymous):
            notes.append(f"The results of {name} {obstacle}, and are not shown.")
            continue
        earlier.append(other)
        if changes := now(other).changes(other.provenance):
            notes.append(_changed(changes, f"{name} was made"))
    notes = list(dict.fromkeys(notes))
    return Saved(found.get("run"), latest, found.get("measure"), notes, same_observers, (*earlier,))


def with_event_clock(study: Dataset) -> Dataset | None:
    """Return the study with its time counted from its events, if it has any that serve."""
    with suppress(InputError):
        return on_event_clock(study)
    return None


def _changed(changes: list[str], since: str) -> str:
    return (
        f"The study's {joined(changes)} {'has' if changes == ['gaze'] else 'have'} changed since "
        f"{since}, so they may not match what is shown. Repeat it."
    )


def _features(result: Any) -> set[str]:
    """Name a result's maps, and the areas that have only a dwell."""
    names = set(result.provenance["settings"]["features"])
    if isinstance(result, results.Results):
        return names
    table = result.reliability if isinstance(result, measures.Measures) else result.overall
    return names.union(table["feature"])


def _obstacle(result: Any, study: Dataset, anonymous: bool) -> str:
    frames = {clip.name: clip.frames for clip in study.clips}
    if isinstance(result, results.Results):
        same_clips = result.frames["clip"].value_counts().to_dict() == frames
    else:
        same_clips = set(result.provenance.get("geometry", ())) <= set(frames)
    if not same_clips:
        return "are of other clips"
    pseudonyms = Pseudonyms(study)
    then, now = result.provenance["settings"]["analysis"], study.settings.analysis
    is_renamed = now.event and result.provenance.get("anonymous")
    events = {now.event, pseudonyms.event(now.event or "") if is_renamed else now.event}
    if then.get("clock") != now.clock or then.get("event") not in events:
        return "count time on another clock"
    if anonymous and any(map(pseudonyms.identifies, _features(result))):
        return "have an observer's name in a map's"
    if anonymous and isinstance(result, comparison.Comparison):
        tables = result.terms[["term", "group"]], result.overall[["first", "second"]]
        labels = tuple({str(label) for table in tables for label in table.to_numpy().flat})
        if pseudonyms.sentences(labels) != labels:
            return "have an observer's name in a group's"
    return ""
