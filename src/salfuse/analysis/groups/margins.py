"""A comparison's whole-period tests again, with other margins around the areas."""

import pandas as pd

from salfuse.analysis.groups.design import Design, Question
from salfuse.analysis.groups.scores import Scores
from salfuse.analysis.observers.measure import Measure
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.stats.term_tests import TermTests

_COLUMNS = ["term", "first", "second", "feature", "margin_deg"]
_COLUMNS += ["difference", "low", "high", "p_corrected"]


def margins_table(
    gaze: StudyGaze, measure: Measure, design: Design, question: Question
) -> pd.DataFrame | None:
    """Each row is what `overall` would hold with that `area_margin_deg`."""
    rows = []
    for margin_deg in measure.margins_deg:
        scores = Scores(gaze.with_margin(margin_deg), measure, design, question.resamples)
        options = len(scores.features), question.permutations, gaze.analysis.seed
        for term in design.tested:
            items = scores.whole(term)
            for effect in TermTests(term, items.matched, *options, rival=items.rival).overall:
                labels = term.name, *effect.pair, scores.features[effect.feature], margin_deg
                sizes = map(float, (effect.estimate.value, *effect.interval))
                rows.append((*labels, *sizes, effect.p_corrected))
    return pd.DataFrame(rows, columns=_COLUMNS) if rows else None
