"""Keeping the front page of a result folder current."""

import hashlib
import logging
from pathlib import Path

from filelock import FileLock

from salfuse._utils.errors import InputError, writing_to
from salfuse._utils.files import file_digest, result_folder
from salfuse.io.anonymous_files import record_anonymous
from salfuse.report.headlines import RECORDS, Digest
from salfuse.report.index import FrontPage
from salfuse.report.links import INDEX, NAVIGATION
from salfuse.study.dataset import Dataset
from salfuse.study.pseudonyms import AnonymousDataset

logger = logging.getLogger("salfuse")


def stamp_digests(staging: Path, study: Dataset) -> None:
    """Note in new pages' digests which tables they came from, so that a change can be told."""
    tables = [path for path in study.inputs if path.suffix != ".toml" and path.is_file()]
    if tables and (records := list((staging / RECORDS).glob("*.json"))):
        version = hashlib.sha256("".join(sorted(map(file_digest, tables))).encode()).hexdigest()
        for path in records:
            digest = Digest.model_validate_json(path.read_bytes())
            digest.model_copy(update={"version": version}).save(staging, path.stem)


def update_front_page(out: Path, study: Dataset) -> None:
    """Write `index.html` anew. The results are safe by now, so what hinders it is only told."""
    with writing_to(out), FileLock(out / ".salfuse" / "front-page.lock"):
        front = FrontPage(out, isinstance(study, AnonymousDataset))
        writers = {NAVIGATION: front.write_navigation, INDEX: front.write} if front.pages else {}
        for name, write in writers.items():
            command = Path(name).stem
            try:
                with result_folder(out, command, [name], inputs=study.inputs) as staging:
                    write(staging)
                    if front.is_anonymous or name == NAVIGATION:
                        record_anonymous(out, command, staging)
            except InputError as error:
                reason = str(error).splitlines()[0].replace(f"salfuse {command}", "salfuse")
                logger.warning(f"{reason} It is left as it is, so it is not brought up to date.")
