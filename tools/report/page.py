"""The page, and as one file with as much of each episode as fits."""

import gzip
import hashlib
import json
from base64 import b64encode
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...monitor.safety.logged import FAILED
from ...progress import Progress, silent
from .episodes import Episodes
from .findings import Findings
from .log import episode_ranks, in_turn, log
from .overview import overview
from .pictures import jpeg
from .places import cell_view

APP = Path(__file__).with_name("app")
SCRIPTS = "dom", "data", "plots", "tables", "overview", "cell", "episode", "questions", "main"
LIBRARIES = {"tables": ("itables", "html", "dt_bundle.js"), "plots": ("plotly", "package_data", "plotly.min.js")}
EPISODES_BYTES = 10_000_000  # before base64, so that the file stays within 20 MB
OTHERS_BYTES = 4_000_000  # the most of those for episodes that did not fail
MAX_OTHERS = 1500  # episodes


class Detail(NamedTuple):
    size: int  # about so many bytes an episode
    points: int  # of its series
    frames: int
    width: int  # of those, in pixels


DETAILS = (
    Detail(900_000, 900, 160, 256),
    Detail(90_000, 300, 14, 256),
    Detail(30_000, 100, 5, 256),
    Detail(9000, 60, 3, 160),
    Detail(0, 30, 2, 96),
)


def packed(resource: Any) -> bytes:
    return gzip.compress(json.dumps(resource, separators=(",", ":"), allow_nan=False).encode(), 6, mtime=0)


def _from_package(package: str, *parts: str) -> str:
    """Without importing it."""
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent.joinpath(*parts).read_text("utf-8")


def html(title: str, resources: Mapping[str, bytes] | None) -> bytes:
    """Without `resources`, the page asks its server for them."""
    script = "\n".join((APP / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
    libraries = {name: gzip.compress(_from_package(*where).encode(), 6, mtime=0) for name, where in LIBRARIES.items()}
    environment = Environment(loader=FileSystemLoader(APP), autoescape=True, undefined=StrictUndefined)
    text = environment.get_template("page.html").render(
        title=title,
        styles=[_from_package("itables", "html", "dt_bundle.css"), (APP / "page.css").read_text("utf-8")],
        script=script,
        hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        libraries={name: b64encode(content).decode() for name, content in libraries.items()},
        resources=resources and {name: b64encode(content).decode() for name, content in resources.items()},
    )
    return text.encode("utf-8", "replace")


def whole_page(findings: Findings, progress: Progress = silent) -> bytes:
    index = overview(findings)
    resources = {"index": packed(index), "log": packed(log(findings))}
    resources |= {f"cell/{place}": packed(cell_view(findings, place)) for place in range(len(findings.cells))}
    chosen = in_turn(episode_ranks(findings), EPISODES_BYTES // 1000)
    failures = [(place, index) for place, index in chosen if findings.cells[place].outcomes[index] in FAILED]
    others = chosen[len(failures) :][:MAX_OTHERS]
    episodes = Episodes(findings)
    left = EPISODES_BYTES
    for stage, some, most in (("failures", failures, left), ("other episodes", others, OTHERS_BYTES)):
        fitting = _fitting(findings, episodes, some, min(most, left), stage == "failures")
        for done, (name, content) in enumerate(fitting, 1):
            resources[name] = content
            left -= len(content)
            progress(f"Packing {stage}", done, len(some))
    return html(index["title"], resources)


def _fitting(
    findings: Findings, episodes: Episodes, chosen: list[tuple[int, int]], room: int, evenly: bool
) -> Iterator[tuple[str, bytes]]:
    """The more there are, the less each gets. Unless `evenly`, the first get more than their share."""
    for done, (place, index) in enumerate(chosen):
        sharing = len(chosen) - done if evenly else min(len(chosen) - done, 100)
        detail = next(own for own in DETAILS if own.size * sharing <= room)
        content = packed(episodes.view(place, index, detail.points, dict(_frames(findings, place, index, detail))))
        if (room := room - len(content)) < 0:
            return
        yield f"episode/{place}/{index}", content


def _frames(findings: Findings, place: int, index: int, detail: Detail) -> Iterator[tuple[int, str]]:
    """A failure's last seconds, then those of its other events, and then an even choice of the rest."""
    cell = findings.cells[place]
    if cell.run is None:
        return
    episode = cell.episodes.item(index)
    kept = [step for _, step in cell.run.kept(episode)]
    events = findings.surveys[place].events
    moments = events["step"][events["index"] == index].tolist()[::-1]
    if cell.outcomes[index] in FAILED and moments:
        moments[1:1] = [moments[0] - back for back in (20, 10, 40)]
    wanted = [step for step in dict.fromkeys(moments) if step in kept][: detail.frames]
    rest = [step for step in kept if step not in wanted]
    spare = detail.frames - len(wanted)
    for step in sorted([*wanted, *(rest[:: -(-len(rest) // spare)] if spare and rest else ())]):
        if (view := cell.run.view(episode, step)) is not None:
            yield step, jpeg(view, 75 if detail.width >= view.shape[1] else 50, detail.width)
