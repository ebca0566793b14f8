"""What Python writes for the viewer is what `data.d.ts` declares: no more, and no less."""

import re
import shutil
import subprocess
from importlib.resources import files

import pandas as pd

import salfuse

DECLARATION = files("salfuse.viewer") / "scripts" / "data.d.ts"
TSC = ["--yes", "-p", "typescript@5.9.3", "tsc", "--noEmit", "--strict", "--lib", "es5"]


def test_every_file_of_data_is_as_declared(tmp_path, unavailable):
    if not (npx := shutil.which("npx")):
        unavailable("needs npx on the PATH")
    groups = {"a": {"face": 0.3}, "b": {"face": -0.4}}
    path = salfuse.synthetic_study(tmp_path, clips=1, observers=60, seconds=2, groups=groups).path
    clips = pd.read_csv(tmp_path / "clips.csv")[["clip"]]
    clips.assign(event="bell", time_ms=200).to_csv(tmp_path / "events.csv", index=False)
    (tmp_path / "areas.csv").write_text('name,points\nsign,"1,1 90,1 50,80"', "utf-8")
    path.write_text(
        'events = "events.csv"\nareas = "areas.csv"\n' + path.read_text("utf-8"), "utf-8"
    )
    out, how = tmp_path / "out", {"features": "center,face", "jobs": 1}
    salfuse.run(path, out, **how)
    salfuse.compare(path, "group", out, measure="dwell", permutations=99, **how)
    salfuse.measure(path, out, **how)
    salfuse.view(path, out, jobs=1)

    declared, lines, kinds = DECLARATION.read_text("utf-8"), [], set()
    for file in (out / "viewer").rglob("*.js"):
        if call := re.fullmatch(r'salfuse\.receive\((.*),"[^"]*"\);\n', file.read_text("utf-8")):
            kinds.add(kind := re.sub(r"(-\d+)+$", "", file.stem))
            lines.append(f'{{ const values: DataFiles["{kind}"] = {call[1]}; }}')
    written = "\n".join(lines)
    for text in ('"start_ms":', '"bell"', '"points":'):
        assert text in written, "an empty list would fit any type"
    every_kind = f"const kinds: Record<keyof DataFiles, 0> = {dict.fromkeys(kinds, 0)};"
    (tmp_path / "written.ts").write_text(f"{declared}\n{every_kind}\n{written}", "utf-8")
    check = subprocess.run([npx, *TSC, "written.ts"], cwd=tmp_path, capture_output=True, text=True)
    assert check.returncode == 0, check.stdout + check.stderr
