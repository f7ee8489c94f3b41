"""Tables as people save them: any usual separator, decimal commas, empty rows, a title above the header."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from math import isfinite, nan
from pathlib import Path
from typing import NamedTuple

from ...errors import SteerwatchError

MAX_TABLE_BYTES = 2**30
HEADER_WITHIN = 100  # rows
SEPARATOR_WITHIN = 200  # lines
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_rows(path: Path) -> list[Row]:
    """Every row that holds anything, without spaces around cells or empty cells at its end."""
    return read_head(path, None)[0]


def read_head(path: Path, lines: int | None) -> tuple[list[Row], str]:
    """The rows in the first so many lines, and their separator."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise SteerwatchError(f"{path} is over 1 GiB, the limit for a table. Split it.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read() if lines is None else "".join(islice(file, lines))
    except UnicodeDecodeError:
        raise SteerwatchError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from None
    separator = _separator(list(islice(filter(str.strip, io.StringIO(text)), SEPARATOR_WITHIN)))
    if separator == ", ":
        text = text.replace(", ", "\t")
        separator = "\t"
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    try:
        for raw in reader:
            cells = list(map(str.strip, raw))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(reader.line_num, cells))
    except csv.Error as error:
        raise SteerwatchError(f"{path}, line {reader.line_num}: {error}. Check its quotation marks.") from None
    return rows, separator


def _separator(lines: list[str]) -> str:
    lines = [re.sub(r'"[^"]*"', "", line) for line in lines]
    for separator in ("\t", ";", "|", ", ", ","):
        holding = [line for line in lines if separator in line]
        if 2 * len(holding) < len(lines):
            continue
        # Comma and space is a separator of its own only if every other comma is a decimal one.
        if separator != ", " or not any(re.search(r"(?<!\d),(?! )|,(?![ \d])", line) for line in holding):
            return separator
    return " " if any(" " in line.strip() for line in lines) else ","


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


def written_number(text: str) -> float:
    """NaN for text that is no number."""
    written = text.replace("\N{MINUS SIGN}", "-")
    return float(written.replace(",", ".")) if _NUMBER.fullmatch(written) else nan


def number(text: str, path: Path, line: int) -> float:
    value = written_number(text)
    if not isfinite(value):
        raise SteerwatchError(f"{path}, line {line}: expected a number but found {text!r}. Correct or remove the row.")
    return value


def split_by_commas(path: Path, line: int) -> SteerwatchError:
    return SteerwatchError(
        f"{path}, line {line}: there are more cells than columns, as when commas both separate cells and mark "
        "decimals. Save it with semicolons between cells, or with decimal points."
    )


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    rows: list[Row]

    def find(self, *aliases: str) -> int | None:
        """The column with the first of these names that any has."""
        for alias in map(plain, aliases):
            columns = [index for index, name in enumerate(self.names) if plain(name) == alias]
            if len(columns) > 1:
                raise SteerwatchError(f"{self.path} has {len(columns)} columns named {alias!r}. Keep one.")
            if columns:
                return columns[0]
        return None

    def texts(self, column: int) -> list[str]:
        return [cells[column] if column < len(cells) else "" for _, cells in self.rows]

    def numbers(self, column: int) -> list[float]:
        return [number(text, self.path, row.line) for text, row in zip(self.texts(column), self.rows, strict=True)]


def below_header(path: Path, rows: list[Row], wanted: Sequence[Collection[str]]) -> Table | None:
    """The table under the first row that has a name from each group in `wanted`, if there is such a row."""
    for index, (_, names) in enumerate(rows[:HEADER_WITHIN]):
        if all(set(map(plain, names)) & set(map(plain, aliases)) for aliases in wanted):
            return below(path, rows, index)
    return None


def below(path: Path, rows: list[Row], header: int) -> Table:
    """The table whose header is `rows[header]`."""
    names = rows[header].cells
    body = [row for row in rows[header + 1 :] if row.cells != names]  # joined files repeat the header
    for row in body:
        if len(row.cells) > len(names):
            raise split_by_commas(path, row.line)
    return Table(path, names, body)


def read_table(path: Path, *columns: str) -> Table:
    """A table whose header has at least these columns."""
    table = below_header(path, read_rows(path), [[column] for column in columns])
    if table is None or not table.rows:
        raise SteerwatchError(f"{path} needs a header with {', '.join(columns)}, and rows below it.")
    return table
