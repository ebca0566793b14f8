"""Learn the shipped weights again, after a change to any of their maps.

    python training/relearn_weights.py STUDY

STUDY is the HEVC set's study file, with a YuNet model.
"""

import sys
from dataclasses import replace

import salfuse
from salfuse.analysis.prediction.predictor import SHIPPED, SHIPPED_SETS
from salfuse.maps.plan import plan_study
from salfuse.study.settings import Faces

_CREDIT = (
    "Learned from the eye tracking of Mai Xu, Lai Jiang, Xiaoyan Sun, Zhaoting Ye and Zulin Wang, "
    '"Learning to Detect Video Saliency with HEVC Features", IEEE Transactions on Image Processing '
    "26(1), 2017. The clips' categories are model-labelled, not the authors'."
)


def relearn(study_file: str) -> None:
    study = salfuse.read_study(study_file)
    for faces in (
        Faces(detector="yunet", model=study.settings.faces.model),
        Faces(detector="viola-jones"),
    ):
        variant = replace(study, settings=study.settings.model_copy(update={"faces": faces}))
        for features in SHIPPED_SETS:
            results = salfuse.run(variant, features=features)
            # The keys name the version of every map, so that a test can tell stale weights.
            extractors = plan_study(variant, features).all_chunks[0].extractors
            keys = {name: each.key for name, each in extractors.items()}
            record = {"maps": keys, "settings": {"own_maps": []}}
            model = results.model.model_copy(update={"notes": [_CREDIT], "provenance": record})
            model.save(SHIPPED / f"{features}-{faces.detector}.json")


if __name__ == "__main__":
    relearn(sys.argv[1])
