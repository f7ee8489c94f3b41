from typing import Annotated

from typer import Argument, Option

from ..options import AsJson
from ..output import finish


def setup(
    what: Annotated[str, Argument(help="What to set up: carla.")],
    python: Annotated[
        str | None,
        Option(metavar="PATH", help="A Python from 3.10 to 3.12, perhaps with your own client. Default: look."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make the small environment that CARLA's client runs in, or find it made. OpenDRIVE maps need it too."""
    from ...scenarios.carla.installing import set_up
    from ...settings import choose

    choose(what, ["carla"], "thing to set up")
    ready = set_up(python)
    result = {"python": ready.version, "carla": ready.carla, "interpreter": ready.path}
    finish(result, f"CARLA's client {ready.carla} is ready, on Python {ready.version}: {ready.path}", as_json)
