"""`salfuse demo`."""

from pathlib import Path

import typer

import salfuse
from salfuse.cli.options import CacheFolder, Jobs, Out


def demo(out: Out = Path("salfuse-demo"), cache: CacheFolder = None, jobs: Jobs = None) -> None:
    """Write every report and the viewer for a synthetic study, offline."""
    typer.echo("Generating a synthetic study in which two groups differ in known ways.", err=True)
    salfuse.run_demo(out, cache=cache, jobs=jobs)
    typer.echo(f"A study file to copy: {out / 'study' / 'study.toml'}")
    typer.echo(f"Open {out / 'index.html'}")
