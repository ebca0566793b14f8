"""Opening each observer's measures."""

from pathlib import Path

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError
from salfuse.analysis.observers.results import Measures, read_saved


@checked
def read_measures(folder: str | Path) -> Measures:
    """Open the measures that `measure` or `Measures.save` wrote. No video is needed.

    Parameters
    ----------
    folder : str or Path
        The result folder.

    Returns
    -------
    Measures
        What `measure` returned.

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=1, observers=6, seconds=1)
    >>> salfuse.measure(made.path, measures="dwell", jobs=1).save("results")
    >>> len(salfuse.read_measures("results").tracking)
    6
    """
    if saved := read_saved(Path(folder)):
        return saved
    raise InputError(
        f"{folder} does not hold the results of salfuse measure: it lacks measure_data.zip. "
        "Give the folder that was its --out."
    )
