"""Where a scenario comes from: a built-in's name, a TOML file or an OpenSCENARIO file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import SteerwatchError
from .scenario import Scenario, load_scenario
from .varying import Parameters, kind_of, spelt, value_of, with_values


def is_openscenario(name: str | Path) -> bool:
    return Path(name).suffix.lower() == ".xosc"


@dataclass(frozen=True)
class Source:
    """`opendrive` is the map of an OpenSCENARIO file that names only a town."""

    name: str | Path
    opendrive: str | Path | None = None

    def scenario(self, values: Parameters | None = None) -> Scenario:
        """Each key is a parameter that an OpenSCENARIO file declares, or else a key of the scenario."""
        named = {self.spelt(key): value for key, value in (values or {}).items()}
        declared = {key: named.pop(key) for key in list(named) if key in self._declared}
        return with_values(self._read(declared) if declared else self._plain, named)

    def spelt(self, key: str) -> str:
        declared = {name.lower(): name for name in self._declared}
        try:
            return declared.get(key.strip().lstrip("$").lower()) or spelt(self._plain, key)
        except SteerwatchError as error:
            also = f" The file declares {', '.join(self._declared)}." if declared else ""
            raise SteerwatchError(f"{error}{also}") from None

    def value(self, key: str) -> Any:
        """The scenario's own."""
        key = self.spelt(key)
        return self._declared[key] if key in self._declared else value_of(self._plain, key)

    def is_whole(self, key: str) -> bool:
        """Whether it takes only whole numbers."""
        key = self.spelt(key)
        return isinstance(self._declared[key], int) if key in self._declared else kind_of(self._plain, key) is int

    @cached_property
    def _plain(self) -> Scenario:
        return self._read({}) if is_openscenario(self.name) else load_scenario(self.name)

    @cached_property
    def _declared(self) -> dict[str, Any]:
        if not is_openscenario(self.name):
            return {}
        from .openscenario.document import declared_parameters

        return declared_parameters(Path(self.name))

    def _read(self, declared: Parameters) -> Scenario:
        from .openscenario.reading import read_openscenario

        return read_openscenario(Path(self.name), Path(self.opendrive) if self.opendrive else None, declared)


def require_use_of_map(names: Sequence[str], opendrive: object) -> None:
    if opendrive and not any(map(is_openscenario, names)):
        raise SteerwatchError("--opendrive is for an OpenSCENARIO file. A TOML file names its map as route.opendrive.")
