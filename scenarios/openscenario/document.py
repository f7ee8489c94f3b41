"""An OpenSCENARIO file as a tree, with its parameters filled in and its catalogs looked up."""

import ast
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from math import isfinite, nan
from pathlib import Path
from typing import Any, NoReturn

from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]

from ...errors import SteerwatchError
from ...settings import choose

MAX_BYTES = 20_000_000
MAX_CATALOG_FILES = 200
MAX_EXPRESSION = 500  # characters
PARAMETER = re.compile(r"\$([A-Za-z_]\w*)")
ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
}

Scope = Mapping[str, str]


class Node:
    """An element. Asking for children takes them, and `require_all_taken` refuses those that are left."""

    def __init__(
        self, element: Any, document: "Document", path: Path, scope: Scope, given: Scope | None = None
    ) -> None:
        self.tag: str = element.tag
        self.document = document
        self._element = element
        self._path = path
        self._scope = dict(scope)
        self._taken: set[str] = {"ParameterDeclarations"}
        self.declared: dict[str, str] = {}  # each parameter's type
        for own in element.iterfind("ParameterDeclarations/ParameterDeclaration"):
            name = own.get("name", "").lstrip("$")
            self.declared[name] = own.get("parameterType", "")
            self._scope[name] = (given or {}).get(name) or self._filled(own.get("value", ""))

    def fail(self, reason: str) -> NoReturn:
        raise SteerwatchError(f"{self._path}, line {self._element.sourceline}: {reason}.")

    def refuse(self, what: str = "") -> NoReturn:
        self.fail(f"{what or self.tag} is not supported, and would change the drive. Take it out, or replace it")

    def parameter(self, name: str) -> str:
        if name not in self._scope:
            self.fail(f"the parameter ${name} is not declared")
        return self._scope[name]

    def has(self, name: str) -> bool:
        return name in self._element.attrib

    def text(self, name: str, default: str | None = None) -> str:
        value = self._element.get(name, default)
        if value is None:
            self.fail(f"{self.tag} needs `{name}`")
        return self._filled(value)

    def number(self, name: str, default: float | None = None) -> float:
        text = self.text(name, None if default is None else str(default))
        try:
            value = float(text)
        except ValueError:
            value = nan
        if not isfinite(value):
            self.fail(f"`{name}` of {self.tag} is {text[:40]!r}, which is not a number")
        return value

    def flag(self, name: str, default: bool = False) -> bool:
        return self.word(name, ("true", "false", "1", "0"), str(default).lower()) in ("true", "1")

    def word(self, name: str, supported: Collection[str], default: str | None = None) -> Any:
        text = self.text(name, default)
        try:
            return choose(text, supported, name)
        except SteerwatchError:
            self.refuse(f'{self.tag} with {name}="{text[:40]}"')

    def each(self, *tags: str) -> list["Node"]:
        """The children with these tags, or all. One that refers to a catalog counts as the entry that it names."""
        chosen = [child for child in self._children if not tags or child.tag in tags]
        self._taken.update(child.tag for child in chosen)
        return chosen

    def maybe(self, *tags: str) -> "Node | None":
        found = self.each(*tags)
        if len(found) > 1:
            found[1].fail(f"{self.tag} has both {found[0].tag} and {found[1].tag}, and may have one")
        return found[0] if found else None

    def one(self, *tags: str) -> "Node":
        """Where it has none of these but something else, that is refused by its name."""
        found = self.maybe(*tags)
        if found is None:
            for other in self._children:
                if other.tag not in self._taken:
                    other._innermost().refuse()
            self.fail(f"{self.tag} needs {' or '.join(tags) or 'something in it'}")
        return found

    def ignore(self, *tags: str) -> None:
        """These change nothing about the drive."""
        for child in self.each(*tags):
            child.ignore_all()

    def ignore_all(self) -> None:
        self._taken.add("*")

    def require_all_taken(self) -> None:
        for child in () if "*" in self._taken else self._children:
            if child.tag not in self._taken:
                child._innermost().refuse()
            child.require_all_taken()

    def _innermost(self) -> "Node":
        """Past the elements that only sort actions into kinds."""
        is_wrapper = self.tag.endswith("Action") and len(self._children) == 1
        return self._children[0]._innermost() if is_wrapper and self._children[0].tag.endswith("Action") else self

    @cached_property
    def _children(self) -> list["Node"]:
        elements = (
            child for child in self._element.iterchildren(etree.Element) if child.tag != "ParameterDeclarations"
        )
        children = (Node(child, self.document, self._path, self._scope) for child in elements)
        return [self.document.entry(child) if child.tag == "CatalogReference" else child for child in children]

    def _filled(self, text: str) -> str:
        if text.startswith("${") and text.endswith("}"):
            expression = PARAMETER.sub(lambda found: f"({self.parameter(found[1])})", text[2:-1]).strip()
            try:
                return repr(_worked_out(ast.parse(expression[: MAX_EXPRESSION + 1], mode="eval").body, len(expression)))
            except (SyntaxError, ValueError, ArithmeticError, RecursionError):
                self.refuse(f"The expression {text[:60]}, with more than numbers and + - * / %,")
        return self.parameter(text[1:]) if text.startswith("$") else text


def _worked_out(node: ast.expr, length: int) -> float:
    match node:
        case ast.Constant(int() | float() as value) if length <= MAX_EXPRESSION:
            return float(value)
        case ast.UnaryOp(sign, operand) if type(sign) in ARITHMETIC:
            return ARITHMETIC[type(sign)](_worked_out(operand, length))
        case ast.BinOp(left, sign, right) if type(sign) in ARITHMETIC:
            return ARITHMETIC[type(sign)](_worked_out(left, length), _worked_out(right, length))
    raise ValueError


class Document:
    """`values` replace those of the parameters that it declares."""

    def __init__(self, path: Path, values: Scope) -> None:
        self.path = path
        self.root = Node(_parsed(path), self, path, {}, values)
        if self.root.tag != "OpenSCENARIO":
            self.root.fail(f"this is {self.root.tag}, not OpenSCENARIO")
        header = self.root.one("FileHeader")
        header.ignore_all()
        self.is_for_carla = header.text("description", "").startswith("CARLA:")

    def entry(self, reference: Node) -> Node:
        wanted = reference.text("catalogName"), reference.text("entryName")
        assignments = (own for group in reference.each("ParameterAssignments") for own in group.each())
        given = {own.text("parameterRef").lstrip("$"): own.text("value") for own in assignments}
        if wanted not in self._entries:
            reference.fail(f"no catalog {wanted[0]} with an entry {wanted[1]} lies in the folders of CatalogLocations")
        element, path = self._entries[wanted]
        return Node(element, self, path, {}, given)

    @cached_property
    def _entries(self) -> dict[tuple[str, str], tuple[Any, Path]]:
        return {
            (catalog.get("name"), entry.get("name")): (entry, path)
            for path in self._catalog_files()
            for catalog in _parsed(path).iterfind("Catalog")
            for entry in catalog.iterchildren(etree.Element)
        }

    def _catalog_files(self) -> Iterator[Path]:
        kinds = (kind for locations in self.root.each("CatalogLocations") for kind in locations.each())
        for folder in {self.path.parent / kind.one("Directory").text("path") for kind in kinds}:
            files = sorted(folder.glob("*.xosc"))
            if len(files) > MAX_CATALOG_FILES:
                raise SteerwatchError(f"{folder} has over {MAX_CATALOG_FILES} files, the limit for catalogs.")
            yield from files


def _parsed(path: Path) -> Any:
    if not path.is_file():
        raise SteerwatchError(f"There is no OpenSCENARIO file at {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise SteerwatchError(f"{path} is over {MAX_BYTES:,} bytes, the limit for an OpenSCENARIO file.")
    try:
        return etree.fromstring(path.read_bytes(), etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError as error:
        raise SteerwatchError(f"{path} is not well-formed XML: {error}.") from None


def declared_parameters(path: Path) -> dict[str, Any]:
    """With their values, which are numbers where their types are."""
    root = Document(path, {}).root
    kinds: dict[str, Callable[[str], Any]] = {"double": float, "int": int, "integer": int, "unsignedInt": int}
    try:
        return {name: kinds.get(kind, str)(root.parameter(name)) for name, kind in root.declared.items()}
    except ValueError as error:
        root.fail(f"a parameter is not of its type ({error})")
