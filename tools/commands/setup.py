from typing import Annotated

from typer import Argument, Option

from ..options import AsJson
from ..output import call_and_print


def setup(
    what: Annotated[str, Argument(help="What to set up: carla.")],
    python: Annotated[
        str | None,
        Option(metavar="PATH", help="A Python from 3.10 to 3.12, perhaps with your own client. Default: look."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make the small environment that CARLA's client runs in, or find it made. OpenDRIVE maps need it too."""
    call_and_print("setup", locals())
