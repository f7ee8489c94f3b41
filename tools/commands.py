"""Makes a command of a call in `tools.library`: its flags from the call's parameters, its output from the result."""

import json
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from inspect import Parameter, Signature, signature
from pathlib import Path
from time import monotonic
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args, get_origin

import typer

from ..errors import SteerwatchError
from .library.arguments import ControllerSource, Location, ModelSource, Name, OneOrMore
from .library.axes import Axes
from .library.options import Option, options_of
from .output import ProgressLines, note, progress_bars

if TYPE_CHECKING:
    from ..scenarios.conformance.checks import Check

TYPED_AS: dict[Any, type] = {Location: Path, Name: str, ModelSource: str, ControllerSource: str, Axes: list[str]}
CALLS = {"import": "import_network"}  # where a command's name is a word of Python's
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout, and nothing else there.")]
VERDICT_STATUS = {None: 0, "safe": 0, "not safe": 3, "undecided": 4}


def command_for(name: str) -> Callable[..., None]:
    """A function for typer, which runs the library's call of this name."""
    began = monotonic()  # a budget covers the import too
    called = CALLS.get(name, name)
    call = getattr(import_module(f".library.{called}", __package__), called)
    parameters = signature(call).parameters

    def command(as_json: AsJson, **arguments: Any) -> None:
        with progress_bars() as bars:
            extras = {"progress": bars, "began": began, "listener": partial(_show_check, note if as_json else print)}
            if name in ("sweep", "search") and not sys.stderr.isatty():
                extras["progress"] = ProgressLines()
            result = call(**arguments, **{key: extras[key] for key in extras if key in parameters})
        print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result, flush=True)
        if name == "check" and not result.passed:
            failed = ", ".join(done.name for done in result.checks if done.status == "failed")
            raise SteerwatchError(f"Failed: {failed}. What to do is under each.")
        raise typer.Exit(VERDICT_STATUS[getattr(result, "verdict", None)])

    flags = [_for_typer(parameters[key], option) for key, option in options_of(call).items()]
    as_json = Parameter("as_json", Parameter.KEYWORD_ONLY, default=False, annotation=AsJson)
    command.__signature__ = Signature([*flags, as_json])  # pyright: ignore[reportFunctionMemberAccess]
    return command


def _for_typer(parameter: Parameter, option: Option) -> Parameter:
    default = parameter.default if option.default is None else option.default
    settings: dict[str, Any] = {"help": option.help, "metavar": option.metavar}
    if option.limit:
        settings |= {"min": option.limit.least, "max": option.limit.most}
    kind = _typed_as(get_args(parameter.annotation)[0])
    flag = "--" + parameter.name.rstrip("_").replace("_", "-")
    if parameter.kind is not Parameter.KEYWORD_ONLY:
        declared = typer.Argument(**settings)
    elif kind is bool and default is not False:
        declared = typer.Option(**settings)  # with its opposite, --no-...
    else:
        declared = typer.Option(flag, **settings)
    return parameter.replace(default=default, annotation=Annotated[kind, declared])


def _typed_as(annotation: Any) -> Any:
    """What the command line gives for a parameter of this type. Of several alternatives it gives the first."""
    if get_origin(annotation) in (Union, UnionType):
        return _typed_as(next(kind for kind in get_args(annotation) if kind is not NoneType))
    if get_origin(annotation) is OneOrMore:
        return list[_typed_as(*get_args(annotation))]
    return TYPED_AS.get(annotation, annotation)


def _show_check(say: Callable[[str], None], done: "Check") -> None:
    status = "FAILED" if done.status == "failed" else done.status
    say(f"{status:<8}{done.name:<21}{done.detail}")
    if done.remedy:
        say(f"{'':<29}{done.remedy}")
