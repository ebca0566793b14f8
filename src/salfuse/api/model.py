"""Opening learned weights."""

from pathlib import Path

from salfuse._utils.arguments import checked
from salfuse.analysis.prediction import model


@checked
def read_model(path: str | Path) -> model.Model:
    """Read a `model.json`.

    Parameters
    ----------
    path : path
        The file, or the folder of results that holds it.

    Returns
    -------
    Model
        The weights, which `predict` takes.

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=2, observers=8, seconds=0.4)
    >>> salfuse.run(made.path, features="center", jobs=1).model.save("model.json")
    >>> salfuse.read_model("model.json").features
    ['center', 'uniform']
    """
    return model.read_model(path)
