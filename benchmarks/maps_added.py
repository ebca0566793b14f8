"""Print what each map adds to the held-out scores of EM, the table of docs/findings.md.

python benchmarks/maps_added.py STUDY
"""

import sys

from timing import header, row

import salfuse
from salfuse.maps.catalogue import EXTENDED, LIGHT, PAPER


def main() -> None:
    study = salfuse.read_study(sys.argv[1])
    paper = [name for name in PAPER if name not in ("center", "uniform")]
    steps = [("paper", ["center", *paper][: count + 1]) for count in range(len(paper) + 1)]
    for name, features in (("light", LIGHT), ("extended", EXTENDED)):
        steps += [(name, features[: count + 1]) for count in range(len(PAPER), len(features))]
    header("Set", "Map added", "NSS", "KLD", "Bits over the floor")
    for name, features in steps:
        scores = salfuse.run(study, features=features).scores
        means = scores.query("scheme == 'em' and period == 'all'")[["nss", "kld", "ig"]].mean()
        row(f"`{name}`", f"`{features[-1]}`", *(f"{value:.2f}" for value in means))


if __name__ == "__main__":
    main()
