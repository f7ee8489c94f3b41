"""What a sweep drives: every combination of some conditions, each a cell."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from ...camera import Camera
from ...controllers.model import SHIPPED_NAME, Model, open_model
from ...errors import SteerwatchError
from ...scenarios.sources import Source, is_openscenario, require_use_of_map
from ...scenarios.varying import Value
from ...scenarios.weather import weather_named
from ...settings import checked, read_toml
from ...stats import DEFAULT_SAMPLES
from ..logformat import Cell
from ..loop.driving import describe
from ..monitor import MAX_SAMPLES, Monitor
from ..origins import require_samples
from ..run import Run, is_run
from ..safety.claims import Goal, claims_of, goals_of
from ..safety.stopping import MAX_EPISODES, StoppingRule
from ..step import EpisodeKey
from .families import Case, FamilyPlan, Table, cases_of, chosen
from .jobs import scenario_of

PLANS = Path(__file__).with_name("plans")
MAX_CELLS = 2000

T = TypeVar("T")
Several = Annotated[tuple[T, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])]
Share = Annotated[float, Field(ge=0, le=1)]


class Plan(StoppingRule):
    scenarios: Several[str] = ()
    families: tuple[FamilyPlan, ...] = ()
    roads: dict[str, Table] = Field(default_factory=dict)  # routes that the families' cases share
    only: Several[str] = ()  # groups and families, and "tuning" or "held_out"
    weathers: Several[str] = ()  # by default, each scenario's own
    vary: dict[str, Annotated[tuple[Value, ...], Field(min_length=1)]] = Field(default_factory=dict)
    opendrive: str | None = None
    delta: float | None = Field(default=None, gt=0, lt=1)
    noise: Several[Share] = ()  # by default, each scenario's own
    severities: Several[Share] = ()  # for the scenarios that have an impairment
    models: Several[str] = Field(default=(SHIPPED_NAME,), min_length=1)
    monitor: Several[bool] = Field(default=(True,), min_length=1)
    policies: Several[str] = Field(default=("calibrated",), min_length=1)
    samples: int = Field(default=DEFAULT_SAMPLES, ge=1, le=MAX_SAMPLES)
    seed: int = Field(default=0, ge=0, le=2**40)

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        values = value if isinstance(value, list | tuple) else [value]
        if info.field_name != "monitor" and any(isinstance(one, bool) for one in values):
            raise ValueError("true and false have no meaning here")
        return value.strip().lower() if info.field_name == "stop" and isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_cases(self) -> Self:
        if not (self.scenarios or self.families):
            raise ValueError("give `scenarios` or `families`")
        if self.only and not self.families:
            raise ValueError("`only` chooses among a benchmark's families, and there are none; leave it out")
        if self.families and (self.noise or self.severities or self.vary):
            raise ValueError("each case of a family has its own noise, severity and other keys; leave those out")
        if prod(map(len, self.vary.values())) > MAX_CELLS:
            raise ValueError(f"`vary` makes over {MAX_CELLS:,} cells, the limit; give fewer values")
        if self.first:
            raise ValueError("first: unknown key")
        return self

    def cases(self) -> list[Case]:
        require_use_of_map(self.scenarios, self.opendrive)
        plain = [case for name in self.scenarios for case in _varied(Source(name, self.opendrive), self)]
        return plain + [case for family in chosen(self.families, self.only) for case in cases_of(family, self.roads)]


def load_plan(arguments: Sequence[str], flags: Mapping[str, Any]) -> Plan:
    """From scenarios, or from one plan's file or name. Flags that are not None replace the plan's keys."""
    values: dict[str, Any] = {"scenarios": list(arguments)}
    source = "The sweep"
    given = {key: value for key, value in flags.items() if value is not None}
    shipped = {path.stem: path for path in PLANS.glob("*.toml")}
    for argument in arguments:
        path = shipped.get(argument, Path(argument))
        if not path.is_file() or is_openscenario(path):  # the first is a built-in scenario's name
            continue
        written = read_toml(path)
        is_scenario = "route" in written or "extends" in written
        if is_scenario:
            continue
        if len(arguments) > 1:
            raise SteerwatchError(f"{argument} is a plan, not a scenario. Give a plan alone.")
        values = written
        source = argument
        if argument not in shipped:  # its files lie beside it
            plan = checked(Plan, written, source)
            for key in ("scenarios", "models"):
                values[key] = [_beside(path, name) for name in getattr(plan, key)]
            values["opendrive"] = plan.opendrive and _beside(path, plan.opendrive)
            values["families"] = [
                family.model_copy(update={"model": family.model and _beside(path, family.model)})
                for family in plan.families
            ]
    return checked(Plan, values | given, source)


def _beside(plan: Path, name: str) -> str:
    path = plan.parent / name
    return str(path) if name != SHIPPED_NAME and (path.suffix or path.is_file()) else name


@dataclass(frozen=True)
class Study:
    """A plan with its files read. Episode `index` of cell `c` has the number `index * len(cells) + c`."""

    cells: tuple[Cell, ...]
    models: Mapping[str, Model]  # by digest
    rule: StoppingRule
    seed: int
    delta: float | None = None
    boundary: str | None = None  # the key whose limit is sought, if any is

    @cached_property
    def goals(self) -> list[Goal]:
        return goals_of(self.rule, (cell.scenario for cell in self.cells), self.delta)

    @property
    def camera(self) -> Camera:
        return max((model.camera for model in self.models.values()), key=lambda camera: camera.width)

    def key(self, number: int, index: int) -> EpisodeKey:
        """Every controller meets the same episodes. Other conditions get independent ones, so that they pool."""
        cell = self.cells[number]
        scenario = scenario_of(cell)
        severity = scenario.impairment and tuple(map(float, scenario.impairment.severity))
        conditions = (self.seed, cell.name, cell.weather, float(scenario.noise), severity, index, *cell.parameters)
        seed = int.from_bytes(hashlib.sha256(repr(conditions).encode()).digest()[:5])
        return EpisodeKey(index * len(self.cells) + number, number, seed)

    def require_calibrated_samples(self) -> None:
        """Before a sweep begins. One that has begun goes on as it was."""
        for cell in self.cells:
            calibration = self.models[cell.model].card.calibration
            if calibration and cell.rules == calibration.rules:
                require_samples(calibration, cell.samples)


def prepare(plan: Plan, out: Path | None = None) -> Study:
    """`out` is the sweep's folder, which may hold its first part."""
    cases = plan.cases()
    if plan.severities and not any(case.scenario.impairment for case in cases):
        raise SteerwatchError("No scenario has an impairment whose severity could vary. Try fog, darkness or glare.")
    if "models" in plan.model_fields_set and all(case.model for case in cases):
        raise SteerwatchError("Each family of this plan names its own model. Leave out --model.")
    has_claims = any(claims_of(case.scenario, plan.delta) for case in cases)
    if plan.stop == "decided" and not has_claims:
        raise SteerwatchError("There is no claim to decide. Give --delta, or an [expect] table in the scenario.")
    usual = {"stop": "decided"} if has_claims and "stop" not in plan.model_fields_set else {}
    rule = StoppingRule.model_validate(plan.model_dump(include=set(StoppingRule.model_fields)) | usual)
    count = sum(len(_weathers(case, plan)) * len(_models(case, plan)) for case in cases)
    count *= len(plan.monitor) * len(plan.policies)
    if count > MAX_CELLS or count * rule.most > MAX_EPISODES:
        raise SteerwatchError(
            f"This sweep has {count:,} cells of up to {rule.most:,} episodes. The limits are {MAX_CELLS:,} cells and "
            f"{MAX_EPISODES:,} episodes in all. Split it, or raise --error."
        )

    models = {}
    controllers = defaultdict(list)
    paths = list(dict.fromkeys(path for case in cases for path in _models(case, plan)))
    for path, name in zip(paths, _short_names(paths), strict=True):
        model = _begun_with(out, name) if path == SHIPPED_NAME else None
        model = model or open_model(path)
        models[model.digest] = model
        for policy, acting in product(plan.policies, plan.monitor):
            # Too few samples are refused only if the sweep is new: see `Study.require_calibrated_samples`.
            monitor = Monitor(model, samples=plan.samples, policy=policy, acting=acting, allow_mismatch=True)
            controllers[path].append(describe("", None, monitor, name))
    cells = tuple(
        controller.model_copy(update=case.conditions(weather))
        for case in cases
        for weather, path in product(_weathers(case, plan), _models(case, plan))
        for controller in controllers[path]
    )
    study = Study(cells, models, rule, plan.seed, plan.delta)
    _require_distinct_cells(study)
    return study


def _begun_with(out: Path | None, name: str) -> Model | None:
    """A sweep's own copy of a model. The one that is shipped may have changed since the sweep began."""
    if not (out and is_run(out)):
        return None
    run = Run(out)
    numbers = [number for number, cell in run.cells.items() if cell.model_name == name]
    is_kept = run.keeps_events and numbers and run.model_file(numbers[0]).is_file()
    return run.model(numbers[0]) if is_kept else None


def _weathers(case: Case, plan: Plan) -> list[str]:
    names = [case.weather] if case.weather else plan.weathers or [case.scenario.usual_weather]
    return [weather_named(name).name for name in names]


def _models(case: Case, plan: Plan) -> Sequence[str]:
    return [case.model] if case.model else plan.models


def _require_distinct_cells(study: Study) -> None:
    seen = Counter(
        (cell.name, cell.weather, study.key(number, 0).seed, cell.model_name, cell.monitor, cell.rules)
        for number, cell in enumerate(study.cells)
    )
    [((name, weather, *_), copies)] = seen.most_common(1)
    if copies > 1:
        raise SteerwatchError(
            f"The sweep has {name} in {weather} twice under the same conditions. "
            "Give each value once, and each scenario its own `name`."
        )


def _varied(source: Source, plan: Plan) -> Iterator[Case]:
    keys = list(map(source.spelt, plan.vary))
    axes = [*keys, *["noise"] * bool(plan.noise), *["impairment.severity"] * bool(plan.severities)]
    if twice := [key for key in keys if axes.count(key) > 1]:
        raise SteerwatchError(f"{twice[0]} is varied twice. Give all its values at once.")
    for values in product(*plan.vary.values()):
        parameters = tuple(zip(keys, values, strict=True))
        scenario = source.scenario(dict(parameters))
        impairments = [scenario.impairment]
        if scenario.impairment and plan.severities:
            impairments = [scenario.impairment.model_copy(update={"severity": (own,) * 2}) for own in plan.severities]
        for noise, impairment in product(plan.noise or [scenario.noise], impairments):
            yield Case(scenario.model_copy(update={"noise": noise, "impairment": impairment}), parameters=parameters)


def _short_names(paths: Sequence[str]) -> Sequence[str]:
    stems = [Path(path).stem for path in paths]
    return stems if len(set(stems)) == len(stems) else paths
