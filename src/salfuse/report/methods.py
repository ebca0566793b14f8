"""A methods paragraph, written from the settings and features that were used."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import salfuse
from salfuse._utils.wording import counted, joined
from salfuse.analysis.provenance import write_methods
from salfuse.analysis.weights.found_faces import origin
from salfuse.analysis.weights.schemes import scheme_names
from salfuse.features.margins import FACE_MARGIN_DEG
from salfuse.features.people.detectors import YuNet
from salfuse.fusion.heldout import TIME_BLOCKS
from salfuse.fusion.mixture import PRIOR_POINTS
from salfuse.io.areas.followed import FOLLOWED_COLUMNS, FOLLOWED_WITH, UNSURE
from salfuse.maps.catalogue import (
    CATALOGUE,
    FACIAL,
    divides_face,
    factors,
    is_facial,
    meaning,
    roles,
)
from salfuse.maps.plan import Plan
from salfuse.maps.speakers import clips_read_from_lips, rests_on_speakers
from salfuse.study.dataset import Dataset
from salfuse.study.settings import AnalysisSettings
from salfuse.temporal_net.sam_model import SAM

_DWELL = "Dwell was the share of a frame's gaze positions inside an area, averaged like weights."
_ROLE_CHANCE = (
    "For speakers and listeners, it was their expected weight if each frame's speech was dealt "
    "anew among its faces: by each face's share of the speech where people took turns, and "
    "otherwise by size and place."
)


class Methods(NamedTuple):
    text: str
    references: list[str]

    @classmethod
    def of(cls, sentences: Iterable[str]) -> "Methods":
        text = " ".join(sentences)
        return cls(text, [entry for cited, entry in REFERENCES.items() if cited in text])

    def save(self, path: Path) -> None:
        write_methods(self.text, self.references, path)


def data_sentences(study: Dataset, plan: Plan) -> list[str]:
    """Describe the data and the maps."""
    analysis, used = study.settings.analysis, study.quality[study.quality["dropped"] == ""]
    scenes = len({clip.scene for clip in study.clips})
    maps = [f"{name} ({_described(name, study, plan)})" for name in plan.features]
    return [
        f"The gaze of {counted(used['observer'].nunique(), 'observer')} on "
        f"{counted(len(study.clips), 'clip')} ({counted(scenes, 'scene')}) was analysed with "
        f"salfuse {salfuse.__version__}, following the time-dependent fusion of saliency maps "
        "(Coutrot & Guyader, 2017).",
        _geometry(study),
        f"Each frame had these maps, as densities on a grid of {analysis.grid_cells} cells along "
        f"the longer side: {joined(maps)}.",
        *(credit.sentence.format(**used) for credit, used in plan.networks.items()),
        *_speech(study, plan),
        *_areas(study, plan),
        *_margins(study, plan),
    ]


def mixture_sentences(plan: Plan, analysis: AnalysisSettings, scatter_deg: float) -> list[str]:
    """Describe the model of a frame's gaze that all estimators share."""
    source = (
        "fitted by maximum likelihood" if analysis.scatter_deg == "auto" else "set by the authors"
    )
    components = (
        "Each face, part of a face and area was a component of its own in every frame, and a map's "
        "weight was the sum of its components'."
    )
    return [
        f"Maps were blurred by the scatter of gaze around its targets, {scatter_deg:.2f}° on each "
        f"axis, which was {source}.",
        *([components] if set(plan.areas) & set(plan.features) else []),
        "Each frame's weights had a Dirichlet prior that was centred on the weights of the "
        f"surrounding frames (up to 30 s) and worth {PRIOR_POINTS:g} times the root of the frame's "
        "number of gaze positions; a weight was the mean posterior share of those positions.",
    ]


def _weight_sentences(analysis: AnalysisSettings) -> list[str]:
    return [
        f"Gaze positions were blurred by a Gaussian with a standard deviation of "
        f"{analysis.sigma_deg:g}°; frames with fewer than "
        f"{counted(analysis.min_observers, 'observer')} were left out.",
        _lasso(analysis),
        f"Weights were averaged over clips in bins of {analysis.bin_ms:g} ms from "
        f"{analysis.origin}; a map that was absent from a frame counted as 0 there, so weights are "
        "shares of all gaze.",
        *window_sentences(analysis),
    ]


def window_sentences(analysis: AnalysisSettings) -> list[str]:
    if analysis.clock != "event":
        return []
    return [
        f"Windows ran from {analysis.before_ms:g} ms before {analysis.origin} to "
        f"{analysis.after_ms:g} ms after it. Where they overlapped, a moment belonged to the most "
        "recent event, and to a baseline only if it was in no earlier event's window."
    ]


def run_methods(study: Dataset, plan: Plan, scatter_deg: float, with_anova: bool) -> Methods:
    analysis, schemes = study.settings.analysis, scheme_names(plan.features, plan.own)
    if len({clip.scene for clip in study.clips}) > 1:
        sampled = "scenes and observers (a jackknife over panels of observers; observers alone "
        sampled += "where a category had one scene)"
        learned = "the other scenes of its category (failing those, from all other scenes)"
    else:
        sampled = "observers (a jackknife over panels of observers)"
        learned = f"the rest of the scene, leaving out each of {TIME_BLOCKS} blocks of time in turn"
    smoothed = ""
    if analysis.smoothing == "auto":
        smoothed = ", smoothed over time as cross-validation chose"
    marat = [f"Marat et al., {name[-4:]}" for name in schemes if name.startswith("marat")]
    rivals = ["constant weights", "the mean of the maps"]
    rivals += [f"fixed fusion ({'; '.join(marat)})"] if marat else []
    sentences = [
        *data_sentences(study, plan),
        *mixture_sentences(plan, analysis, scatter_deg),
        *_weight_sentences(analysis),
        "Weights were also estimated from the gaze positions by expectation-maximisation (EM; "
        "Dempster et al., 1977).",
        "A map's chance level was its weight when it alone was swapped for the same map from "
        "another scene or, failing that, from a distant time. An area, and faces in a single "
        "scene, were moved at random instead.",
        *([_ROLE_CHANCE] if roles(plan.features, plan.own) else []),
        *([_DWELL] if plan.areas else []),
        f"Bands are 95% t intervals over {sampled}.",
        f"Each clip was predicted with weights learned from {learned}{smoothed}; gaze was shared "
        "among the maps present in a frame by the choice rule (Luce, 1959), and among faces or "
        "areas by a conditional logit that was learned in the same way (McFadden, 1974).",
        f"These predictions were compared with {joined(rivals)}, by normalised scanpath saliency "
        "(NSS; Peters et al., 2005) and Kullback-Leibler divergence (KLD). A Gaussian fitted to "
        "the training gaze was the floor. It and every fixed scheme had a uniform part, fitted to "
        "the training gaze. For comparison, each observer was also predicted from the others.",
    ]
    if with_anova:
        sentences.append(
            "NSS and KLD each entered a repeated-measures ANOVA over scenes, with the factors "
            f"scheme and period ({analysis.early_period}, and the rest), "
            "corrected for non-sphericity (Greenhouse & Geisser, 1959); simple effects and paired "
            "t tests were corrected for their number (Holm, 1979)."
        )
    return Methods.of(sentences)


def _geometry(study: Dataset) -> str:
    def span(values: list[float]) -> str:
        return " to ".join(dict.fromkeys(f"{value:.1f}°" for value in (min(values), max(values))))

    display, times = study.design.display, " \N{MULTIPLICATION SIGN} "
    sizes = {"pixels": display.screen_px, "cm": display.screen_cm}
    screen = [f"{size[0]:g}{times}{size[1]:g} {unit}" for unit, size in sizes.items() if size]
    where = f", on a screen of {joined(screen)}" if screen else ""
    where += f", seen from {display.distance_cm:g} cm" if display.distance_cm else ""
    widths, heights = zip(*((c.width_deg, c.height_deg) for c in study.clips), strict=True)
    return f"The pictures were {span(list(widths))} wide and {span(list(heights))} high{where}."


def _described(feature: str, study: Dataset, plan: Plan) -> str:
    if len(factors(feature)) > 1:
        return f"the product of {joined([_short(name, study, plan) for name in factors(feature)])}"
    return _short(feature, study, plan)


def _short(name: str, study: Dataset, plan: Plan) -> str:
    if name in plan.own:
        return f"{'an area' if name in plan.areas else 'a map'} supplied by the authors"
    what = meaning(name, divides_face(plan.features, plan.own))
    if is_facial(name):
        return f"{what} {_face_origins(name if name in FACIAL else 'face', plan)}"
    if study.areas is not None and name in set(study.areas["name"].str.casefold()):
        return f"{what}, annotated by the authors"
    return ", ".join(filter(None, [what, CATALOGUE[name].cited]))


def _face_origins(name: str, plan: Plan) -> str:
    """Say where faces, eyes or mouths came from, naming the clips if they differ in that."""
    cascade = "the cascade of Viola & Jones, 2001"
    found = f"found by {'YuNet, Wu et al., 2023' if isinstance(plan.detector, YuNet) else cascade}"
    phrases = {
        "detected": found,
        "corrected": f"{found}, and corrected by the authors",
        "given": "annotated by the authors",
    }
    clips: dict[str, list[str]] = {}
    for clip in plan.chunks:
        clips.setdefault(phrases[origin(plan, clip, name)], []).append(clip)
    *fewer, commonest = sorted(clips, key=lambda phrase: len(clips[phrase]))
    named = [f"{phrase} in {joined(clips[phrase])}" for phrase in fewer]
    return "; ".join([*named, f"otherwise {commonest}"]) if named else commonest


def _speech(study: Dataset, plan: Plan) -> list[str]:
    """Say what told who speaks, if the maps or the events rest on that."""
    if not rests_on_speakers(study, plan):
        return []
    read = clips_read_from_lips(study)
    labelled = [clip.name for clip in study.clips if clip.name not in read]
    lips = (
        "told from the lips alone: a logistic rule weighed the optical flow and the change around "
        "each mouth against those of the other faces, and was smoothed over time by the Viterbi "
        "algorithm"
    )
    given = "taken from labels supplied by the authors"
    how = lips if read else given
    how = f"{given} in {joined(labelled)}, and otherwise {how}" if labelled and read else how
    turn = "A turn was the moment at which a face in sight, other than the last speaker, began."
    return [f"Who spoke was {how}.", *([turn] if study.built_in_event == "turn" else [])]


def _areas(study: Dataset, plan: Plan) -> list[str]:
    if study.areas is None or study.areas.empty:
        return []
    moving = study.areas["time_ms"].notna().any()
    # The maps' descriptions say who made these.
    described = {factor for feature in plan.features for factor in factors(feature)}
    described = (described & {*FACIAL}) | ({"face"} if roles(described, plan.own) else set())
    supplied = set(study.areas["name"].str.casefold()) - described
    source = "supplied by the authors" if supplied else "read from a table"
    how = ["interpolated linearly between keyframes"] if moving else []
    return [
        f"Areas of interest were {joined([source, *how])}; a gaze position in "
        "overlapping areas counted towards the dwell on each.",
        *_following(study.areas),
    ]


def _margins(study: Dataset, plan: Plan) -> list[str]:
    margin_deg, what = study.design.area_margin_deg, "an area"
    if margin_deg is None and plan.detector:
        margin_deg, what = FACE_MARGIN_DEG, "a face that the detector had found"
    if not (margin_deg and plan.areas):
        return []
    return [
        f"Gaze within {margin_deg:g}° of {what} counted as dwell on it, unless another area was "
        "nearer (Hessels et al., 2016)."
    ]


def _following(areas: pd.DataFrame) -> list[str]:
    rows = areas.reindex(columns=["name", "shape", *FOLLOWED_COLUMNS], fill_value="")
    rows = rows[(rows[FOLLOWED_WITH] == SAM) & (rows["shape"] != "")]
    if rows.empty:
        return []
    unsure = (rows[UNSURE].str.casefold() == "yes").sum()
    return [
        f"Outlines of {joined(rows['name'].unique().tolist())} were followed through their shots, "
        f"from boxes or points that the authors gave, by SAM 2 (Ravi et al., 2024; {SAM}) and "
        f"optical flow (Kroeger et al., 2016); {unsure:,} of these {len(rows):,} were marked as "
        "unsure, and were kept."
    ]


def _lasso(analysis: AnalysisSettings) -> str:
    counts = "grid cells" if analysis.bic == "cells" else "gaze positions"
    selection = f"Lasso (Tibshirani, 1996), at the least BIC (Schwarz, 1978; counting {counts})"
    how = {
        "shares": f"equally blurred maps by the non-negative {selection}; the selected maps and "
        "the uniform one were then refitted to the gaze positions by EM.",
        "paper": f"maps as drawn (without scatter, components or prior) by the "
        f"{selection}; positive coefficients were scaled to sum 1.",
        "least_squares": "equally blurred maps by least squares; positive coefficients and the "
        "intercept, for the uniform map, were scaled to sum 1.",
    }
    return f"In each frame, the gaze density was fitted with the {how[analysis.lasso]}"


REFERENCES = {
    "Aydemir et al., 2023": "Aydemir, B., Hoffstetter, L., Zhang, T., Salzmann, M., & Süsstrunk, "
    "S. (2023). TempSAL: Uncovering temporal information for deep saliency prediction. IEEE/CVF "
    "Conference on Computer Vision and Pattern Recognition, 6461-6470.",
    "Coutrot & Guyader, 2017": "Coutrot, A., & Guyader, N. (2017). Learning a time-dependent "
    "master saliency map from eye-tracking data in videos. arXiv:1702.00714.",
    "Miller et al., 1998": "Miller, J., Patterson, T., & Ulrich, R. (1998). Jackknife-based method "
    "for measuring LRP onset latency differences. Psychophysiology, 35(1), 99-115.",
    "Dempster et al., 1977": "Dempster, A. P., Laird, N. M., & Rubin, D. B. (1977). Maximum "
    "likelihood from incomplete data via the EM algorithm. Journal of the Royal Statistical "
    "Society B, 39(1), 1-38.",
    "Freedman & Lane, 1983": "Freedman, D., & Lane, D. (1983). A nonstochastic interpretation of "
    "reported significance levels. Journal of Business & Economic Statistics, 1(4), 292-298.",
    "Greenhouse & Geisser, 1959": "Greenhouse, S. W., & Geisser, S. (1959). On methods in the "
    "analysis of profile data. Psychometrika, 24(2), 95-112.",
    "Hessels et al., 2016": "Hessels, R. S., Kemner, C., van den Boomen, C., & Hooge, I. T. C. "
    "(2016). The area-of-interest problem in eyetracking research: A noise-robust solution for "
    "face and sparse stimuli. Behavior Research Methods, 48(4), 1694-1712.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics, 6(2), 65-70.",
    "Kroeger et al., 2016": "Kroeger, T., Timofte, R., Dai, D., & Van Gool, L. (2016). Fast "
    "optical flow using dense inverse search. European Conference on Computer Vision, 471-488.",
    "Luce, 1959": "Luce, R. D. (1959). Individual choice behavior: A theoretical analysis. Wiley.",
    "MacKinnon & White, 1985": "MacKinnon, J. G., & White, H. (1985). Some "
    "heteroskedasticity-consistent covariance matrix estimators with improved finite sample "
    "properties. Journal of Econometrics, 29(3), 305-325.",
    "Marat et al., 2009": "Marat, S., Ho Phuoc, T., Granjon, L., Guyader, N., Pellerin, D., & "
    "Guérin-Dugué, A. (2009). Modelling spatio-temporal saliency to predict gaze direction for "
    "short videos. International Journal of Computer Vision, 82(3), 231-243.",
    "Marat et al., 2013": "Marat, S., Rahman, A., Pellerin, D., Guyader, N., & Houzet, D. (2013). "
    "Improving visual saliency by adding 'face feature map' and 'center bias'. Cognitive "
    "Computation, 5(1), 63-75.",
    "Maris & Oostenveld, 2007": "Maris, E., & Oostenveld, R. (2007). Nonparametric statistical "
    "testing of EEG- and MEG-data. Journal of Neuroscience Methods, 164(1), 177-190.",
    "McFadden, 1974": "McFadden, D. (1974). Conditional logit analysis of qualitative choice "
    "behavior. In P. Zarembka (Ed.), Frontiers in econometrics (pp. 105-142). Academic Press.",
    "Oquab et al., 2024": "Oquab, M., Darcet, T., Moutakanni, T., et al. (2024). DINOv2: Learning "
    "robust visual features without supervision. Transactions on Machine Learning Research.",
    "Peters et al., 2005": "Peters, R. J., Iyer, A., Itti, L., & Koch, C. (2005). Components of "
    "bottom-up gaze allocation in natural images. Vision Research, 45(18), 2397-2416.",
    "Qin et al., 2024": "Qin, D., Leichner, C., Delakis, M., et al. (2024). MobileNetV4: Universal "
    "models for the mobile ecosystem. arXiv:2404.10518.",
    "Ravi et al., 2024": "Ravi, N., Gabeur, V., Hu, Y.-T., et al. (2024). SAM 2: Segment anything "
    "in images and videos. arXiv:2408.00714.",
    "Schwarz, 1978": "Schwarz, G. (1978). Estimating the dimension of a model. The Annals of "
    "Statistics, 6(2), 461-464.",
    "Tibshirani, 1996": "Tibshirani, R. (1996). Regression shrinkage and selection via the lasso. "
    "Journal of the Royal Statistical Society B, 58(1), 267-288.",
    "Viola & Jones, 2001": "Viola, P., & Jones, M. (2001). Rapid object detection using a boosted "
    "cascade of simple features. IEEE Conference on Computer Vision and Pattern Recognition.",
    "Wu et al., 2023": "Wu, W., Peng, H., & Yu, S. (2023). YuNet: A tiny millisecond-level face "
    "detector. Machine Intelligence Research, 20(5), 656-665.",
}
