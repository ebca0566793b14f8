"""Time the reading of a 1,000 Hz binocular EyeLink ASC file against pymovements and MNE.

    python benchmarks/asc_reader.py --peers PYTHON

PYTHON is an interpreter that has pymovements, mne and pandas. Each reader runs in a process of its
own and is timed after its imports. salfuse reads a whole study, down to a point per frame.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

TRIAL_MS = 60_000
READERS = {
    "salfuse": (
        "from salfuse import read_study",
        "read_study(folder + '/study.toml').quality['points'].sum()",
    ),
    "pymovements": (
        "from pymovements.gaze import from_asc",
        "len(from_asc(folder + '/p.asc').samples)",
    ),
    "MNE": (
        "from mne.io import read_raw_eyelink",
        "read_raw_eyelink(folder + '/p.asc', verbose='error').n_times",
    ),
}
TIMER = """
import sys, time
{}
folder = sys.argv[1]
wall, cpu = time.perf_counter(), time.process_time()
count = {}
print(time.perf_counter() - wall, time.process_time() - cpu, count)
"""
HEADER = """\
** CONVERTED FROM p.edf using edfapi 4.2
** DATE: Wed Mar  8 09:25:20 2023
** TYPE: EDF_FILE BINARY EVENT SAMPLE TAGGED
** VERSION: EYELINK II 1
** SOURCE: EYELINK CL
** EYELINK II CL v6.12 Feb  1 2018 (EyeLink Portable Duo)
**

MSG\t1000 DISPLAY_COORDS 0 0 1919 1079
"""
TRIAL_HEADER = """\
MSG\t{t} TRIALID {number}
MSG\t{t} RECCFG CR 1000 2 1 LR
MSG\t{t} GAZE_COORDS 0.00 0.00 1919.00 1079.00
START\t{t} \tLEFT\tRIGHT\tSAMPLES\tEVENTS
PRESCALER\t1
VPRESCALER\t1
PUPIL\tAREA
EVENTS\tGAZE\tLEFT\tRIGHT\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2
SAMPLES\tGAZE\tLEFT\tRIGHT\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2
MSG\t{t} VIDEO_START clip{number}.mp4
"""


def fixation_lines(start: int, rng: np.random.Generator, blink: bool) -> list[str]:
    """Return 300 ms of samples with their events."""
    x, y = rng.uniform((100, 100), (1800, 1000))
    lines = [f"{'SBLINK' if blink else 'SFIX'} {eye}   {start}\n" for eye in "LR"]
    for time, (dx, dy) in enumerate(rng.normal(0, 1, (300, 2)).tolist(), start):
        eye = "   .\t   .\t    0.0" if blink else f"{x + dx:7.1f}\t{y + dy:7.1f}\t  900.0"
        lines.append(f"{time}\t{eye}\t{eye}\t.....\n")
    span = f"{start}\t{start + 299}\t300"
    if blink:
        return lines + [f"EBLINK {eye} {span}\n" for eye in "LR"]
    return lines + [f"EFIX {eye}   {span}\t{x:7.1f}\t{y:7.1f}\t    900\n" for eye in "LR"]


def write_study(folder: Path, minutes: int) -> None:
    rng = np.random.default_rng(0)
    with (folder / "p.asc").open("w", encoding="ascii") as stream:
        stream.write(HEADER)
        for number in range(minutes):
            start = 1_000_000 + number * (TRIAL_MS + 100)
            stream.write(TRIAL_HEADER.format(t=start, number=number))
            for index, time in enumerate(range(start, start + TRIAL_MS, 300)):
                stream.writelines(fixation_lines(time, rng, blink=index % 20 == 10))
            stream.write(f"END\t{start + TRIAL_MS} \tSAMPLES\tEVENTS\tRES\t  40.00\t  40.00\n")
    clips = "".join(f"clip{number},1920,1080,1500,25\n" for number in range(minutes))
    (folder / "clips.csv").write_text(f"clip,width,height,frames,fps\n{clips}", encoding="utf-8")
    (folder / "study.toml").write_text(
        'clips = "clips.csv"\ngaze = "p.asc"\n[display]\nvideo_width_deg = 40\nvideo = "fit"\n'
        '[recording]\nonset_message = "VIDEO_START"\n',
        encoding="utf-8",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--minutes", type=int, default=60)
    options = parser.parse_args()
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        write_study(Path(folder), options.minutes)
        print(f"{options.minutes} minutes, {Path(folder, 'p.asc').stat().st_size / 1e6:.0f} MB")
        for name, code in READERS.items():
            python = sys.executable if name == "salfuse" else options.peers
            command = [python, "-c", TIMER.format(*code), folder]
            result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
            if result.returncode:
                print(f"{name:12} failed: {''.join(result.stderr.splitlines()[-1:])}")
                continue
            wall_s, cpu_s, count = times[name] = np.array(result.stdout.split()[-3:], float)
            unit = "points on frames" if name == "salfuse" else "samples"
            print(f"{name:12} {wall_s:6.1f} s  {cpu_s:6.1f} s of CPU  {count:,.0f} {unit}")
    ours = times.pop("salfuse", None)
    if ours is None or not times:
        sys.exit("Nothing to compare.")
    wall, cpu, _ = ours / np.min(list(times.values()), axis=0)
    print(f"salfuse takes {wall:.2f} of the faster peer's time and {cpu:.2f} of its CPU time.")


if __name__ == "__main__":
    main()
