"""The results boiled down to tables that fit on a page. Every mean gives each clip one vote."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.long_form import by_label, long_table
from salfuse._utils.wording import some
from salfuse.analysis.observers.dwell import mean_dwell
from salfuse.analysis.weights.cross_validation import METHODS
from salfuse.analysis.weights.results import Results
from salfuse.analysis.weights.scheme_anova import ANOVA_SCENES
from salfuse.analysis.weights.tables import independent_means
from salfuse.fusion.frame_metrics import METRICS
from salfuse.fusion.trajectory import as_shares
from salfuse.maps.catalogue import CATALOGUE, PAPER, ROLE_AREAS, WHOLE_FACE, factors, own_maps
from salfuse.stats.intervals import half_width, over_samples
from salfuse.stats.means import finite_mean, pool
from salfuse.study.clock import period_names

RECOVERY_BIN_MS = 200


class Lead(NamedTuple):
    """A mean difference, and half the width of its 95% interval; NaN with a single sample."""

    size: float
    half_width: float

    @property
    def is_clear(self) -> bool:
        return bool(abs(self.size) > self.half_width)


def is_own(feature: str, provenance: Mapping[str, Any]) -> bool:
    """Whether a feature is, or is a product with, a map or an area of the user's."""
    built_in = {*CATALOGUE, *ROLE_AREAS}.difference(own_maps(provenance))
    return not built_in.issuperset(factors(feature))


def interest(feature: str, provenance: Mapping[str, Any]) -> int:
    """Rank a feature by how surely it was asked about: 0 for the user's own, 2 for a default."""
    return 0 if is_own(feature, provenance) else 2 if feature in (*PAPER, WHOLE_FACE) else 1


class Summaries:
    def __init__(self, results: Results) -> None:
        self.results = results

    @cached_property
    def clip_weights(self) -> pd.DataFrame:
        """Each clip's shares of all gaze by period, and how often each map is present."""
        results, weights, present = self.results, [], []
        for name, both in results.frame_weights.items():
            seen = np.isfinite(both).any(axis=(1, 2))
            periods = [both[seen & rows] for rows in results.clocks[name].periods.values()]
            weights.append([finite_mean(as_shares(each)) for each in periods])
            present.append([finite_mean(np.isfinite(each)) for each in periods])
        names = period_names(results.analysis)
        axes = {"clip": list(results.frame_weights), "period": names, "method": METHODS}
        table = long_table(
            axes | {"feature": results.features},
            weight=np.array(weights),
            present=np.array(present),
        )
        return table.merge(results.clips[["clip", "category"]], "left", "clip")

    def heaviest(self, period: str, category: str | None) -> pd.DataFrame:
        """Return the Lasso's `weight` and `present` for the two maps with most of the gaze."""
        rows = self.clip_weights.query("method == 'lasso' and period == @period")
        rows = rows if category is None else rows[rows["category"] == category]
        means = rows.groupby("feature")[["weight", "present"]].mean()
        return means[means["weight"] > 0].nlargest(2, "weight")

    def weight_lead(self, first: str, second: str, period: str, category: str | None) -> Lead:
        """Return how much more of the gaze one map has than another, by the Lasso."""
        results, gaps, showing_ms = self.results, {}, {}
        one, other = map(results.features.index, (first, second))
        for name in self._clips(category).index:
            clock, shares = results.clocks[name], as_shares(results.frame_weights[name][:, 0])
            rows = clock.periods[period]
            gaps[name] = shares[rows, one] - shares[rows, other]
            showing_ms[name] = clock.showing_ms[rows].sum()
        samples = independent_means(gaps, showing_ms, self._clips(category)["scene"].to_dict())
        size = finite_mean(np.array([finite_mean(each) for each in gaps.values()]))
        return Lead(float(size), float(over_samples(samples)[1]))

    def nss_lead(self, first: str, second: str, period: str = "all") -> Lead:
        """Return by how much one scheme's held-out NSS exceeds another's."""
        results, gaps = self.results, self.nss_gaps(first, second, period)
        samples = gaps.groupby(self._clips(None)["scene"]).mean().to_numpy()
        if len(samples) < ANOVA_SCENES:
            curves = by_label(by_label(results.score_curves, "category")[""], "scheme")
            both = {s: by_label(curves[s], "metric")["nss"] for s in (first, second)}
            nss = pd.DataFrame({s: rows.set_index("time_ms")["mean"] for s, rows in both.items()})
            early = nss.index < results.analysis.early_ms
            nss = nss if period == "all" else nss[(early == (period == "early")) & (nss.index >= 0)]
            over_time = {"": (nss[first] - nss[second]).to_numpy()}
            samples = independent_means(
                over_time, {"": len(nss) * results.analysis.bin_ms}, {"": ""}
            )
        return Lead(gaps.mean(), float(over_samples(samples)[1]))

    def _clips(self, category: str | None) -> pd.DataFrame:
        clips = self.results.clips.set_index("clip")
        return clips if category is None else clips[clips["category"] == category]

    @cached_property
    def fitted_clips(self) -> pd.Series:
        """By category, how many clips have weights."""
        rows = self.clip_weights.dropna(subset="present")
        return rows.groupby("category", sort=False)["clip"].nunique()

    @cached_property
    def weights(self) -> pd.DataFrame:
        """A row for each category and feature; columns such as `lasso_early`, and `present`."""
        keys, table = ["category", "feature"], self.clip_weights
        groups = table.groupby([*keys, "method", "period"], sort=False)
        wide = groups["weight"].mean().unstack(["method", "period"], sort=False)
        wide.columns = ["_".join(pair) for pair in wide.columns]
        wide["present"] = self.results.trust.set_index(keys)["present"]
        return wide.reset_index().query("present > 0")

    @cached_property
    def areas(self) -> pd.DataFrame:
        """`dwell` over all categories."""
        return self.dwell(["feature"])

    def dwell(self, by: list[str]) -> pd.DataFrame:
        """Return the mean dwell and weight over whole clips, for the areas that ever show.

        Those that were asked about come first, and then those with most gaze.
        """
        if self.results.dwell is None:
            return pd.DataFrame()
        table = mean_dwell(self.results.dwell.query("period == 'all'"), by).query("showing > 0")
        ranks = table.assign(
            category=table["category"].factorize()[0] if "category" in by else 0,
            interest=[interest(name, self.results.provenance) for name in table["feature"]],
            is_sum=table["feature"] == WHOLE_FACE,
            dwell=-table["dwell"],
        )
        return table.loc[ranks.sort_values(["category", "interest", "is_sum", "dwell"]).index]

    @property
    def by_id(self) -> pd.DataFrame:
        """Each face's and area's mean dwell and weight, from its first showing to its last."""
        if (table := self.results.by_id) is None:
            return pd.DataFrame()
        groups = table.assign(s=table["time_ms"] / 1000).groupby(
            ["clip", "feature", "id"], sort=False
        )
        means = groups[["dwell", "weight"]].mean()
        return means.assign(from_s=groups["s"].min(), to_s=groups["s"].max()).reset_index()

    @property
    def method_gap(self) -> float:
        """The largest difference between the mean weights of Lasso and EM."""
        return (self.weights["lasso_all"] - self.weights["em_all"]).abs().max()

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each scheme: `human`, the others from the best NSS down, the floor."""
        table = self.results.scores
        whole = table[table["period"] == "all"].groupby("scheme")
        by_period = table.groupby(["scheme", "period"])["nss"].mean().unstack()
        means = whole[list(METRICS)].mean().assign(sem=whole["nss"].sem())
        means = means.join(by_period[["early", "late"]]).sort_values("nss", ascending=False)
        between = [name for name in means.index if name not in ("human", "center_prior")]
        return means.loc[["human", *between, "center_prior"]]

    def nss_gaps(self, first: str, second: str, period: str) -> pd.Series:
        """Return each clip's NSS by one scheme less that by another."""
        scores = self.results.scores.query("period == @period")
        nss = scores.pivot(index="clip", columns="scheme", values="nss")
        return (nss[first] - nss[second]).dropna()

    @cached_property
    def nss_by_category(self) -> pd.DataFrame:
        """A row for each category and a column for each scheme."""
        table = self.results.scores.query("period == 'all'")
        wide = table.groupby(["category", "scheme"], sort=False)["nss"].mean().unstack(sort=False)
        return wide[self.scores.index]

    @cached_property
    def categories(self) -> pd.DataFrame:
        frames = self.results.frames
        clips = frames.groupby(["category", "clip"], sort=False).agg(
            observers=("observers", "mean"), explained=("explained", "mean")
        )
        table = clips.groupby("category", sort=False).agg(
            clips=("explained", "size"),
            observers=("observers", "mean"),
            explained=("explained", "mean"),
        )
        explained = frames.groupby("category")["explained"]
        spread = {"low": explained.quantile(0.25), "high": explained.quantile(0.75)}
        return table.assign(frames=explained.count(), **spread).reset_index()

    @cached_property
    def observers(self) -> pd.DataFrame:
        return mean_quality(self.results.quality, "observer")


def mean_quality(quality: pd.DataFrame, by: str) -> pd.DataFrame:
    """Average over the viewings of each observer or clip; the greatest loss comes first."""
    groups = quality.assign(left_out=quality["dropped"] != "").groupby(by, sort=False)
    table = groups[["data_loss", "off_frame", "coverage"]].mean()
    table = table.assign(viewings=groups.size(), left_out=groups["left_out"].sum())
    return table.sort_values("data_loss", ascending=False, kind="stable").reset_index()


def pooled_curves(curves: pd.DataFrame, title: str) -> pd.DataFrame:
    """Join one method's curves over their categories, as the category `title`.

    The mean and its s.e.m. are those over all clips; `low` and `high` are its t interval.
    """
    n, keys = curves["n"], [curves["feature"], curves["time_ms"]]

    def total(values: pd.Series) -> pd.Series:
        return values.groupby(keys, sort=False).sum(min_count=1)

    def mean_of(column: str) -> pd.Series:
        return total(n * curves[column]) / total(n.where(curves[column].notna()))

    table = pd.DataFrame({c: mean_of(c) for c in ("mean", "present", "chance") if c in curves})
    squares = total(n * curves["mean"] ** 2 + (n * (n - 1) * curves["sem"] ** 2).fillna(0))
    clips = total(n)
    variance = (squares - clips * table["mean"] ** 2).clip(lower=0) / (clips - 1).where(clips > 1)
    table = table.assign(category=title, n=clips, sem=np.sqrt(variance / clips)).reset_index()
    order = table.assign(feature=table["feature"].factorize()[0])
    return with_t_band(table.loc[order.sort_values(["feature", "time_ms"]).index])


def with_t_band(curves: pd.DataFrame) -> pd.DataFrame:
    """Add `low` and `high`, the 95% interval of a share's `mean` over `n` clips."""
    margin = half_width(curves["sem"].to_numpy(float) ** 2, curves["n"].to_numpy(float) - 1)
    low, high = curves["mean"] - margin, curves["mean"] + margin
    return curves.assign(low=low.clip(lower=0), high=high.clip(upper=1))


def with_true_curves(results: Results, true_weights: pd.DataFrame) -> pd.DataFrame:
    """Return the curves with `truth`, the true weights averaged over groups of observers."""
    needed, clocks = ["clip", "frame", "feature", "weight"], results.clocks
    if not set(needed) <= set(true_weights) or not set(clocks) <= set(true_weights["clip"]):
        raise InputError(f"true_weights needs the columns {some(needed)}, and every clip.")
    wide = true_weights.groupby(needed[:3])["weight"].mean().unstack()

    def binned(clip: str) -> np.ndarray:
        frames = range(len(clocks[clip].times_ms))
        own = wide.loc[clip].reindex(index=frames, columns=results.features)
        return clocks[clip].binned(as_shares(own.to_numpy())).means

    categories = results.clips.groupby("category")["clip"]
    truth = {name: pool(list(map(binned, clips))).mean.T.ravel() for name, clips in categories}
    curves = results.curves.drop(columns=["low", "high", "chance"], errors="ignore")
    for (category, _), rows in curves.groupby(["category", "method"]).groups.items():
        curves.loc[rows, "truth"] = truth[category]
    return curves


def recovery_errors(results: Results, true_weights: pd.DataFrame) -> pd.DataFrame:
    """Return each method's `mean` and `max` error, in means over all clips and bins of time."""
    keys = ["clip", "frame", "feature"]
    truth = true_weights.groupby(keys)["weight"].mean().rename("truth")
    table = results.weights.join(truth, on=keys)
    fitted = table.groupby(["clip", "frame"])["weight"].transform("count") > 0
    table = table[fitted].fillna({"weight": 0, "truth": 0})
    table = table.assign(
        error=table["weight"] - table["truth"], bin=table["time_ms"] // RECOVERY_BIN_MS
    )
    errors = table.groupby(["method", "feature", "bin"], sort=False)["error"].mean()
    return errors.abs().groupby("method", sort=False).agg(["mean", "max"])
