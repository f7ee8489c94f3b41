"""The page on loopback, with every frame and explanations on demand, following runs that are still growing.

Other users of the machine can reach the port, and web pages can make a browser ask it. So every address begins with a
secret, and a request that names another host is refused.
"""

import logging
import re
import secrets
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock
from time import monotonic
from typing import Any

from ...errors import SteerwatchError
from ...explain.driving.store import ExplainConfig
from ...monitor.safety.evidence import Evidence
from .episodes import Episodes, explanation_view
from .findings import Findings
from .log import log
from .overview import overview
from .page import html, packed
from .pictures import jpeg
from .places import cell_view

HOST = "127.0.0.1"
MAX_POINTS = 20_000  # of an episode's series
RESTING = 4  # times as long as reading the runs took, before they are read again
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Resources:
    """`load` reads the sources as they are now."""

    def __init__(self, load: Callable[[], Sequence[Evidence]]) -> None:
        self._load = load
        self._reading = Lock()
        self._explaining = Lock()
        self._due = 0.0
        self._stamp: list[Any] = []
        self._version = 0
        self._read()

    def _read(self) -> None:
        began = monotonic()
        cells = self._load()
        stamp = [(cell.source, cell.number, int(cell.steps.sum()), cell.size) for cell in cells]
        if stamp != self._stamp:
            self.findings = Findings(cells)
            self._stamp = stamp
            self._version += 1
        self._due = monotonic() + RESTING * (monotonic() - began)

    def get(self, name: str, numbers: Sequence[int]) -> Any:
        findings = self.findings
        match name, numbers:
            case "version", []:
                with self._reading:
                    if monotonic() > self._due:
                        self._read()
                return self._version
            case "index", []:
                return overview(findings, live=True) | {"version": self._version}
            case "log", []:
                return log(findings)
            case "cell", [place]:
                return cell_view(findings, place)
            case "episode", [place, index]:
                cell = findings.cells[place]
                kept = cell.run.kept(cell.episodes.item(index)) if cell.run else []
                return Episodes(findings).view(place, index, MAX_POINTS, dict.fromkeys(step for _, step in kept))
            case "frame", [place, index, step] if run := findings.cells[place].run:
                view = run.view(findings.cells[place].episodes.item(index), step)
                return None if view is None else jpeg(view, 92)
        raise LookupError(name)

    def explain(self, name: str, numbers: Sequence[int]) -> Any:
        """It is stored with the run, as by the command."""
        from ...explain.runs import explain_run

        place, index, step = numbers
        cell = self.findings.cells[place]
        if name != "explain" or cell.run is None:
            raise LookupError(name)
        where = cell.episodes.item(index), step
        with self._explaining:
            [found] = explain_run(cell.run, [where], ExplainConfig(about="warning"))
            self.findings.explained[cell.source][where] = [found]
        return explanation_view(cell.run, found)


class Server(ThreadingHTTPServer):
    def __init__(self, resources: Resources, port: int = 0) -> None:
        try:
            super().__init__((HOST, port), _Handler)
        except OSError as error:
            raise SteerwatchError(f"Cannot serve on port {port}: {error.strerror}. Give another --port.") from None
        self.resources = resources
        self.secret = secrets.token_urlsafe(24)
        self.page = html("live", None)
        self.url = f"http://{HOST}:{self.server_port}/{self.secret}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server  # pyright: ignore[reportIncompatibleVariableOverride]
    timeout = 30

    def do_GET(self) -> None:
        self._answer(self.server.resources.get)

    def do_POST(self) -> None:
        self._answer(self.server.resources.explain)

    def _answer(self, resource: Callable[[str, Sequence[int]], Any]) -> None:
        asked = re.fullmatch(r"/([\w-]+)/([a-z]*)((?:/\d{1,12}){0,3})", self.path, re.ASCII)
        is_ours = self.headers.get("Host") in [f"{host}:{self.server.server_port}" for host in (HOST, "localhost")]
        if not (asked and is_ours and secrets.compare_digest(asked[1], self.server.secret)):
            self._send(HTTPStatus.NOT_FOUND, packed("There is nothing at this address."))
        elif not asked[2]:
            self._send(HTTPStatus.OK, self.server.page, {"Content-Type": "text/html; charset=utf-8"})
        else:
            try:
                self._send(HTTPStatus.OK, packed(resource(asked[2], list(map(int, asked[3].split("/")[1:])))))
            except (LookupError, ValueError):
                self._send(HTTPStatus.NOT_FOUND, packed("These runs have no such thing."))
            except SteerwatchError as error:
                self._send(HTTPStatus.CONFLICT, packed(str(error)))

    def _send(self, status: HTTPStatus, content: bytes, kind: dict[str, str] | None = None) -> None:
        self.send_response(status)
        kind = kind or {"Content-Type": "application/json", "Content-Encoding": "gzip"}
        for name, value in (HEADERS | kind | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        """The usual line would print the secret."""
        logging.getLogger(__name__).debug("A request from %s", self.client_address[0])
