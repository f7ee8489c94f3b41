from dataclasses import asdict
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from ...errors import SteerwatchError
from ..options import AsJson, Host, Port, Sim
from ..output import finish, note


def check(
    sim: Sim = "embedded",
    host: Host = "127.0.0.1",
    port: Port = 2000,
    out: Annotated[Path | None, Option(help="A new folder for the pictures. Default: one under runs/.")] = None,
    model: Annotated[
        Path | None, Option(help="A model file: also see whether the frames are like those of its calibration.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Try a simulator's towns, camera, obstacles, steering, brakes and speed. Run this first on a CARLA server."""
    from ...files import require_new
    from ...scenarios.conformance.checks import check_simulator

    frames = None
    if model:
        from ...controllers.model import load_model
        from ...monitor.loop.familiarity import compare_frames

        frames = partial(compare_frames, load_model(model))
    out = out or Path("runs", f"check-{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3])
    require_new(out)
    checks, show = [], note if as_json else print
    for result in check_simulator(sim, host, port, out, frames):
        checks.append(result)
        show(f"{'FAILED' if result.status == 'failed' else result.status:<8}{result.name:<21}{result.detail}")
        if result.remedy:
            show(f"{'':<29}{result.remedy}")
    failed, pictures = [each.name for each in checks if each.status == "failed"], str(out) if out.exists() else None
    passed = sum(each.status == "passed" for each in checks)
    text = f"{passed} of {len(checks)} passed in {sum(each.seconds for each in checks):.0f} s."
    result = {"checks": list(map(asdict, checks)), "passed": not failed, "pictures": pictures}
    finish(result, f"{text} Pictures: {out}" if pictures else text, as_json)
    if failed:
        raise SteerwatchError(f"Failed: {', '.join(failed)}. What to do is under each.")
