"""The time and memory of `salfuse compare` with cached maps, against bare decoding.

python benchmarks/compare_timing.py [STUDY] [--by COLUMN ...]
"""

import argparse
import tempfile
from pathlib import Path

from timing import SALFUSE, decode_floor_s, header, measure, row

import salfuse

HEVC = Path(__file__).parents[2] / "shared/data/hevc/study.toml"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", type=Path, default=HEVC)
    parser.add_argument("--by", nargs="+", default=["half", "category"])
    arguments = parser.parse_args()
    clips = salfuse.read_study(arguments.study).clips
    floor_s = decode_floor_s(clip.video.path for clip in clips if clip.video)
    header("By", "Seconds", f"Decode floors of {floor_s:.1f} s", "Core seconds", "Peak GB")
    with tempfile.TemporaryDirectory() as folder:
        command = (*SALFUSE, "compare", arguments.study, "--out", folder, "--cache", folder, "--by")
        measure(*command, arguments.by[0], "--permutations", 19)  # fills the cache
        for column in arguments.by:
            seconds, peak_gb, cores = measure(*command, column)
            figures = (seconds, seconds / floor_s, seconds * cores, peak_gb)
            row(column, *(f"{figure:.2f}" for figure in figures))
