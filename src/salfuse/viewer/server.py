"""The editor's server: on loopback only, for the holder of its link only."""

import asyncio
import hmac
import secrets
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler, StaticFileHandler

from salfuse._utils.errors import InputError, as_input_error
from salfuse.study.areas.read import COLUMNS, read_areas
from salfuse.study.dataset import Dataset
from salfuse.viewer.area_files import AreaFiles, ChangedElsewhere
from salfuse.viewer.areas import Area, areas_table, split_areas
from salfuse.viewer.page import ASSETS, PAGE

Follow = Callable[[pd.DataFrame, Callable[[int, int], None]], pd.DataFrame]
"""From seeds and a function for progress to a table of areas."""
_LOOPBACK = "127.0.0.1"
_MOST_BYTES = 200_000_000
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}


class Editor:
    """A running editor of areas, as `draw` returns it. It also serves as a context manager.

    Attributes
    ----------
    link : str
        The address to open. Whoever has it, on this machine, can change the study's areas.
    """

    def __init__(
        self,
        study: Dataset,
        files: AreaFiles,
        follow: Follow,
        folder: Path,
        port: int,
        clean_up: Callable[[], None],
    ) -> None:
        with as_input_error(OSError, OverflowError, where=f"Port {port} cannot be used"):
            (listener,) = bind_sockets(port, _LOOPBACK)
        port, secret = listener.getsockname()[1], secrets.token_urlsafe(32)
        self.link = f"http://{_LOOPBACK}:{port}/{secret}/{PAGE}"
        self._closing, self._clean_up = Future[None](), clean_up
        self._session = _Session(study, files, follow)
        routes: Any = [
            (rf"/[^/]+/({PAGE}|{ASSETS}/.*)", _Assets, {"path": str(folder)}),
            (r"/[^/]+/areas", _Areas),
            (r"/[^/]+/follow", _Following),
            (r".*", _Guarded),
        ]
        hosts = {f"{_LOOPBACK}:{port}", f"localhost:{port}"}
        # The usual log would spell out the secret with every refusal.
        application = Application(
            routes, session=self._session, secret=secret, hosts=hosts, log_function=lambda _: None
        )

        async def serve() -> None:
            server = HTTPServer(application, max_buffer_size=_MOST_BYTES)
            server.add_socket(listener)
            await asyncio.wrap_future(self._closing)
            server.stop()
            await server.close_all_connections()

        self._thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Return once the editor has been closed."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # Windows takes no Ctrl-C during an endless wait

    def close(self) -> None:
        """Stop serving. A save that has begun is finished."""
        if not self._closing.done():
            self._closing.set_result(None)
        self._thread.join()
        self._session.close()
        self._clean_up()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Open {self.link}"


class _Edits(BaseModel):
    clips: list[str]
    """Those whose areas the page wants back."""
    removed: dict[str, list[str]] = {}
    added: list[Area] = []


class _Seeds(BaseModel):
    areas: list[Area]


class _Session:
    """The work behind the requests. Files are read and saved by one thread, in turn."""

    def __init__(self, study: Dataset, files: AreaFiles, follow: Follow) -> None:
        self._study, self._files, self._follow = study, files, follow
        self.filing, self.following = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def close(self) -> None:
        self.filing.shutdown()
        self.following.shutdown(cancel_futures=True)

    def exchange(self, edits: _Edits) -> dict[str, Any]:
        """Save any edits, and return the clips' areas as they then are."""
        before, notes, is_conflict = self._files.now(), [], False
        try:
            notes = before.save(edits.removed, edits.added)
        except ChangedElsewhere:
            is_conflict = True
        self._files = files = before.now()
        return {
            "versions": [before.version, files.version],
            "isConflict": is_conflict,
            "notes": notes,
            "names": files.names,
            "areas": [[a.model_dump() for a in files.areas(clip)] for clip in edits.clips],
        }

    def follow(self, seeds: Sequence[Area], progress: Callable[[int, int], None]) -> list[Any]:
        """Return the rows that each seed becomes."""
        study = self._study
        numbered = [area.model_copy(update={"id": str(n)}) for n, area in enumerate(seeds)]
        table = self._follow(areas_table(numbered)[COLUMNS], progress)
        table = read_areas(table, study.stimuli, study.design, Path()).table
        clips, no_cuts = {clip.name: clip for clip in study.clips}, np.zeros(0, int)
        return [
            [
                seed.notes | row
                for area in split_areas(table[table["id"] == seed.id], clips[seed.clip], no_cuts)
                for row in area.rows
            ]
            for seed in numbered
        ]


class _Guarded(RequestHandler):
    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        request, headers = self.request, self.request.headers
        origin = f"http://{request.host}"
        # A link may be clicked on any page, which learns nothing by that.
        is_opened = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
        given = request.path.removeprefix("/").partition("/")[0]
        if not (
            headers.get("Host") in self.settings["hosts"]  # another name may have been pointed here
            and headers.get("Origin", origin) == origin
            and (is_opened or headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin"))
            and hmac.compare_digest(given.encode(), self.settings["secret"].encode())
        ):
            raise HTTPError(403)

    def write_error(self, status_code: int, **_: Any) -> None:
        texts = {403: "Open the link that salfuse draw printed.", 500: "See the terminal."}
        self.set_header("Content-Type", "text/plain")
        self.finish(f"{status_code} {self._reason}. {texts.get(status_code, '')}")

    def body_as(self, schema: type[BaseModel]) -> Any:
        try:
            return schema.model_validate_json(self.request.body)
        except ValueError:
            raise HTTPError(400) from None

    async def answer(self, threads: ThreadPoolExecutor, work: Callable[[], Any]) -> None:
        """The last line of the reply has the `result`, or an `error` that is meant for the user."""
        try:
            self.write({"result": await asyncio.wrap_future(threads.submit(work))})
        except (InputError, OSError) as error:
            self.write({"error": str(error)})


class _Assets(_Guarded, StaticFileHandler):
    def get_content_type(self) -> str:
        """Python's own table follows the registry on Windows, which is often wrong."""
        return _MEDIA_TYPES.get(Path(self.absolute_path or "").suffix, "text/plain")

    def compute_etag(self) -> None:
        return None


class _Areas(_Guarded):
    async def post(self) -> None:
        session, edits = self.settings["session"], self.body_as(_Edits)
        await self.answer(session.filing, lambda: session.exchange(edits))


class _Following(_Guarded):
    _is_abandoned = False

    async def post(self) -> None:
        session, seeds = self.settings["session"], self.body_as(_Seeds).areas
        loop = asyncio.get_running_loop()

        def tell(share: float) -> None:
            self.write({"progress": share})
            self.write("\n")
            self.flush()

        def progress(done: int, total: int) -> None:
            if self._is_abandoned:
                raise InputError("Following was stopped.")
            loop.call_soon_threadsafe(tell, done / max(total, 1))

        await self.answer(session.following, lambda: session.follow(seeds, progress))

    def on_connection_close(self) -> None:
        self._is_abandoned = True
