"""The cuts that a check can list, from the chunks of clips that it looks at."""

import numpy as np
import pandas as pd

from salfuse.maps.plan import Plan
from salfuse.maps.stack import Stack
from salfuse.study.dataset import Dataset


def cuts_table(study: Dataset, plan: Plan) -> pd.DataFrame:
    """Return `clip`, its number of `cuts`, their `times_ms`, and whether it is seen `in_part`.

    Call it once the plan's maps are cached. Stills are left out, and unknown cuts are NaN.
    """
    rows = []
    for clip in (each for each in study.clips if each.name in plan.chunks and not each.is_still):
        chunks = plan.chunks[clip.name]
        detected = clip.cuts_ms is None and clip.video is not None
        frames = chunks[0].source.given_cuts
        if detected:
            frames = np.concatenate([Stack(each.only(())).cuts for each in chunks])
        frames = frames[frames > 0]
        cuts = len(frames) if detected or clip.cuts_ms is not None else np.nan
        in_part = detected and sum(each.frames for each in chunks) < clip.frames
        rows.append((clip.name, cuts, clip.times_ms[frames], in_part))
    table = pd.DataFrame(rows, columns=["clip", "cuts", "times_ms", "in_part"])
    return table.astype({"cuts": float, "in_part": bool})
