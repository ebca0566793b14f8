"""The measures that `measure`, `compare` and `power` offer."""

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse.analysis.observers.dwell import Dwell
from salfuse.analysis.observers.measure import Measure
from salfuse.analysis.observers.preference import Preference
from salfuse.analysis.observers.synchrony import Synchrony
from salfuse.analysis.observers.trial_measures import Latency, Switching, VisitLength, Visits
from salfuse.analysis.observers.weight import Weight

MEASURES: dict[str, Measure] = {
    measure.name: measure
    for measure in (
        Weight(),
        Dwell(),
        Synchrony(),
        Preference(),
        Latency(),
        Switching(),
        Visits(),
        VisitLength(),
    )
}


def measure_named(name: str) -> Measure:
    if name not in MEASURES:
        raise InputError(f"measure cannot be {name!r}. Choose from {some(MEASURES, 12)}.")
    return MEASURES[name]
