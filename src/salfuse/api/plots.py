"""The public figures. Each function draws in the axes given, or else in a new figure."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError
from salfuse.analysis.groups.comparison import Comparison
from salfuse.analysis.summaries import with_true_curves
from salfuse.analysis.weights.results import Results
from salfuse.viz.chart import AxesLike, draw_chart
from salfuse.viz.comparison import FeatureNames, chosen_difference, draw_difference, draw_groups
from salfuse.viz.curves import (
    Selection,
    chosen,
    dwell_chart,
    example_drawing,
    recovery_chart,
    score_chart,
    weight_chart,
)
from salfuse.viz.example import draw_example
from salfuse.viz.observers import draw_observers

_ONLY_TABLES = (
    "These results have no {}: they come from a folder of version 0.1, or from one without "
    "run_data.zip. Look in that folder's figures, or run the study again."
)


@checked
def plot_weights(
    results: Results,
    axes: AxesLike = None,
    *,
    method: str = "lasso",
    category: str | Sequence[str] | None = None,
    features: str | Sequence[str] | None = None,
    faces: bool = True,
    by_map: bool = False,
    until_ms: float | None = None,
    every_bin: bool = False,
) -> Figure:
    """Plot weight curves, in one axes for each category.

    Up to three curves in one axes have their 95% bands and chance levels.

    Parameters
    ----------
    results : Results
        From `run` or `read_results`.
    axes : Axes or list of Axes, optional
        One for each category that is drawn.
    method : {"lasso", "em"}
    category, features : str or list of str, optional
        What to draw. By default, up to 24 categories, and your own maps and areas with the
        heaviest others.
    faces : bool
        False shows the Lasso's second fit, which has no face map.
    by_map : bool
        Give each map axes of its own, row by row, with a column for each category. By default,
        over four categories are then pooled.
    until_ms : float, optional
        Where the time axis ends, in milliseconds.
    every_bin : bool
        Draw every bin. By default, a long curve has its start stretched and the rest smoothed.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import salfuse
    >>> generated = salfuse.synthetic_study("study", clips=2, observers=6, seconds=0.4)
    >>> results = salfuse.run(generated.path, jobs=1)
    >>> salfuse.plot_weights(results, category="faces").axes[0].get_ylabel()
    'Share of gaze'
    """
    if not faces and method != "lasso":
        raise InputError('Only the Lasso is fitted without faces. Leave method as "lasso".')
    curves = results.curves if faces else results.curves_without_faces
    if curves is None:
        raise InputError(_ONLY_TABLES.format("curves without faces"))
    asked = Selection(category, features, until_ms, every_bin, by_map)
    return draw_chart(weight_chart(results, curves, method, asked), axes)


@checked
def plot_dwell(
    results: Results,
    axes: AxesLike = None,
    *,
    category: str | Sequence[str] | None = None,
    features: str | Sequence[str] | None = None,
    by_map: bool = False,
    until_ms: float | None = None,
    every_bin: bool = False,
) -> Figure:
    """Plot the dwell on faces and areas over time, in one axes for each category.

    Up to three curves in one axes have their 95% bands, over the clips in which an area shows.

    Parameters
    ----------
    results : Results
        From `run` or `read_results`.
    axes : Axes or list of Axes, optional
        One for each category that is drawn.
    category, features : str or list of str, optional
        What to draw. By default, as in `plot_weights`.
    by_map : bool
        Give each area axes of its own, as in `plot_weights`.
    until_ms : float, optional
        Where the time axis ends, in milliseconds.
    every_bin : bool
        Draw every bin. By default, a long curve has its start stretched and the rest smoothed.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import salfuse
    >>> generated = salfuse.synthetic_study("study", clips=2, observers=6, seconds=0.4)
    >>> results = salfuse.run(generated.path, features="face", jobs=1)
    >>> salfuse.plot_dwell(results).axes[0].get_ylabel()
    'Dwell'
    """
    if (curves := results.dwell_curves) is None:
        raise InputError("These results are from before 0.3, and have no dwell over time.")
    if not curves["n"].any():
        raise InputError("No face or area shows in these results, so there is no dwell to draw.")
    asked = Selection(category, features, until_ms, every_bin, by_map)
    return draw_chart(dwell_chart(results, curves, asked), axes)


@checked
def plot_scores(
    results: Results,
    axes: AxesLike = None,
    *,
    category: str | None = None,
    until_ms: float | None = None,
    every_bin: bool = False,
) -> Figure:
    """Plot held-out NSS and KLD over time.

    Parameters
    ----------
    results : Results
        From `run` or `read_results`.
    axes : list of Axes, optional
        Two: for NSS and for KLD.
    category : str, optional
        By default, all clips are pooled.
    until_ms : float, optional
        Where the time axis ends, in milliseconds.
    every_bin : bool
        Draw every bin. By default, a long curve has its start stretched and the rest smoothed.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import salfuse
    >>> generated = salfuse.synthetic_study("study", clips=2, observers=6, seconds=0.4)
    >>> results = salfuse.run(generated.path, jobs=1)
    >>> [axes.get_ylabel() for axes in salfuse.plot_scores(results).axes]
    ['NSS', 'KLD']
    """
    return draw_chart(score_chart(results, category, until_ms, every_bin), axes)


@checked
def plot_example(
    results: Results,
    axes: Axes | None = None,
    *,
    clip: str | None = None,
    frame: int | None = None,
    faces: bool = True,
) -> Figure:
    """Show a frame with its gaze, and its maps with the Lasso's weights.

    Parameters
    ----------
    results : Results
        From `run` or `read_results`. Anonymous results are shown without their video.
    axes : Axes, optional
    clip : str, optional
    frame : int, optional
        Counted from 0 within `clip`. By default, an early one in which many maps are at work and
        fit well. Results that were read from a folder hold only the report's frames.
    faces : bool
        False shows the Lasso's second fit, which has no face map.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import salfuse
    >>> generated = salfuse.synthetic_study("study", clips=2, observers=6, seconds=0.4)
    >>> results = salfuse.run(generated.path, jobs=1)
    >>> salfuse.plot_example(results, clip="faces-1", frame=5).axes[0].texts[0].get_text()
    'Gaze at 0.20 s'
    """
    if frame is not None and clip is None:
        raise InputError("Name the clip that the frame is in.")
    chosen(clip, results.clips["clip"].tolist(), "clip")
    if not (example := results.examples.get("with_faces" if faces else "without_faces")):
        raise InputError(_ONLY_TABLES.format("example frames"))
    if clip is not None and results.source:
        example = results.source.example(clip, frame, faces)
    elif clip not in (None, example.clip) or frame not in (None, example.frame):
        raise InputError(
            f"Saved results hold only frame {example.frame} of clip {example.clip!r}. For another, "
            "give plot_example what salfuse.run returns."
        )
    return draw_example(example_drawing(results, example), axes)


@checked
def plot_recovery(results: Results, true_weights: pd.DataFrame, axes: AxesLike = None) -> Figure:
    """Plot recovered against true weights, in one axes for each method and category.

    Parameters
    ----------
    results : Results
        From `run` or `read_results`.
    true_weights : pandas.DataFrame
        `clip`, `frame`, `feature` and `weight`, as `synthetic_study` gives them.
    axes : list of Axes, optional
        One for each panel.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import salfuse
    >>> generated = salfuse.synthetic_study("study", clips=2, observers=6, seconds=0.4)
    >>> results = salfuse.run(generated.path, jobs=1)
    >>> len(salfuse.plot_recovery(results, generated.true_weights).axes)
    4
    """
    return draw_chart(recovery_chart(results, with_true_curves(results, true_weights)), axes)


@checked
def plot_groups(
    comparison: Comparison,
    axes: AxesLike = None,
    *,
    term: str | None = None,
    features: FeatureNames = None,
) -> Figure:
    """Plot each group's curves with their 95% bands, in one axes for each feature.

    Parameters
    ----------
    comparison : Comparison
        From `compare` or `read_comparison`.
    axes : Axes or list of Axes, optional
        One for each feature.
    term : str, optional
        A column of the formula; by default the first. A measure such as age is drawn at its 10th
        and 90th percentiles.
    features : str or list of str, optional
        By default, all that ever have a value.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=1, seconds=1, groups={"a": {}, "b": {}})
    >>> comparison = salfuse.compare(made.path, "group", jobs=1)
    >>> len(salfuse.plot_groups(comparison, features=["face", "center"]).axes)
    2
    """
    return draw_groups(comparison, axes, term, features)


@checked
def plot_observers(
    comparison: Comparison,
    axes: AxesLike = None,
    *,
    term: str | None = None,
    features: FeatureNames = None,
) -> Figure:
    """Plot each observer as a dot, by group, in one axes for each feature.

    The values are those of the whole period, adjusted for the clips seen and for tracking. Beside
    them is each group's mean with its 95% interval.

    Parameters
    ----------
    comparison : Comparison
        From `compare` or `read_comparison`.
    axes : Axes or list of Axes, optional
        One for each feature.
    term : str, optional
        A column of the formula that has groups; by default the first.
    features : str or list of str, optional
        By default, all that ever have a value.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=1, seconds=1, groups={"a": {}, "b": {}})
    >>> comparison = salfuse.compare(made.path, "group", measure="dwell", jobs=1)
    >>> salfuse.plot_observers(comparison).axes[0].get_xticklabels()[0].get_text().split()
    ['a', 'n', '=', '12']
    """
    return draw_observers(comparison, axes, term, features)


@checked
def plot_difference(
    comparison: Comparison,
    axes: AxesLike = None,
    *,
    term: str | None = None,
    pair: tuple[str, str] | None = None,
    features: FeatureNames = None,
) -> Figure:
    """Plot a difference with its 95% band and significant clusters, in one axes for each feature.

    Parameters
    ----------
    comparison : Comparison
        From `compare` or `read_comparison`.
    axes : Axes or list of Axes, optional
        One for each feature.
    term : str, optional
        A term of the formula, such as `group:age`; by default the first.
    pair : tuple of str, optional
        A `first` and `second` of the tables; by default those of the heaviest cluster.
    features : str or list of str, optional
        By default, all that ever have a value.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=1, seconds=1, groups={"a": {}, "b": {}})
    >>> comparison = salfuse.compare(made.path, "group", jobs=1)
    >>> len(salfuse.plot_difference(comparison, pair=("a", "b"), features="face").axes)
    1
    """
    return draw_difference(comparison, axes, chosen_difference(comparison, term, pair), features)
