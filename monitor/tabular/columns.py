"""Whole columns of a CSV or Parquet table, quickly enough for millions of rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import nan
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from ...errors import SteerwatchError
from .tables import Table, below_header, number, read_head, read_table, written_number

HEAD_LINES = 300
MAX_PARQUET_ROWS = 50_000_000
MISSING = ["", "nan", "NaN", "NA", "N/A", "null"]


class Texts(NamedTuple):
    names: list[str]  # in order of first appearance
    codes: NDArray[np.intp]  # each row's place in `names`


Numbers = dict[str, NDArray[np.float64]]


def has_columns(path: Path, *names: str) -> bool:
    if _is_parquet(path):
        with _parquet(path) as file:
            return len(_places(Table(path, file.schema_arrow.names, []), names)) == len(names)
    return below_header(path, read_head(path, HEAD_LINES)[0], [[name] for name in names]) is not None


def read_columns(
    path: Path,
    numbers: Sequence[str],
    texts: Sequence[str] = (),
    optional_numbers: Sequence[str] = (),
    optional_texts: Sequence[str] = (),
) -> tuple[Numbers, dict[str, Texts]]:
    """An optional column may be absent or have empty cells. One that is not all numbers is left out."""
    required = [*texts, *numbers]
    numeric = [*numbers, *optional_numbers]
    textual = [*texts, *optional_texts]
    if _is_parquet(path):
        return _from_parquet(path, required, numeric, textual)
    if quick := _from_regular_csv(path, required, numeric, textual):
        return quick
    table = read_table(path, *required)
    found = {}
    for name, column in _places(table, numeric).items():
        try:
            found[name] = np.array(
                [
                    nan if text in MISSING and name not in required else number(text, path, row.line)
                    for text, row in zip(table.texts(column), table.rows, strict=True)
                ]
            )
        except SteerwatchError:
            if name in required:
                raise
    labels = {name: table.texts(column) for name, column in _places(table, textual).items()}
    for name in texts:
        if "" in labels[name]:
            line = table.rows[labels[name].index("")].line
            raise SteerwatchError(f"{path}, line {line}: the {name} is empty. Fill it in on every row.")
    return found, {name: _coded(pa.array(values)) for name, values in labels.items()}


def _from_regular_csv(
    path: Path, required: Sequence[str], numeric: Sequence[str], textual: Sequence[str]
) -> tuple[Numbers, dict[str, Texts]] | None:
    """Arrow's reading, if the table has no oddity. Otherwise `tables` reads it, or names the line at fault."""
    try:
        rows, separator = read_head(path, HEAD_LINES)
        head = below_header(path, rows, [[name] for name in required])
        if head is None or not head.rows:
            return None
        numbers = _places(head, numeric)
        texts = _places(head, textual)
        types = {f"f{column}": pa.float64() for column in numbers.values()}
        types |= {f"f{column}": pa.string() for column in texts.values()}
        has_commas = any("," in text for column in numbers.values() for text in head.texts(column))
        decimal_point = "," if has_commas else "."
        # Arrow's threads outlive the call. One that holds a Python file aborts the interpreter as that exits.
        with pa.OSFile(str(path)) as file:
            body = csv.read_csv(
                file,
                csv.ReadOptions(skip_rows=head.rows[0].line - 1, autogenerate_column_names=True),
                csv.ParseOptions(delimiter=separator[0]),
                csv.ConvertOptions(
                    column_types=types, include_columns=list(types), decimal_point=decimal_point, null_values=MISSING
                ),
            )
    except (SteerwatchError, pa.ArrowException, UnicodeError):
        return None
    found = {name: body[f"f{column}"].to_numpy() for name, column in numbers.items()}
    labels = {name: _coded(body[f"f{column}"].combine_chunks()) for name, column in texts.items()}
    if _incomplete(required, found, labels):
        return None
    # Arrow takes every space for a separator, and so may count a padded table's columns differently.
    sample = {name: list(map(written_number, head.texts(column))) for name, column in numbers.items()}
    same = all(found[name][: len(head.rows)].tolist() == sample[name] for name in required if name in numbers)
    same &= all(_head_of(labels[name], len(head.rows)) == head.texts(column) for name, column in texts.items())
    return (found, labels) if same else None


def _head_of(texts: Texts, rows: int) -> list[str]:
    return [texts.names[code] for code in texts.codes[:rows]]


def _incomplete(required: Sequence[str], found: Numbers, labels: dict[str, Texts]) -> list[str]:
    """The required columns that have an empty cell."""
    return [
        name for name in required if not (np.isfinite(found[name]).all() if name in found else all(labels[name].names))
    ]


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    from pyarrow import parquet

    try:
        with pa.OSFile(str(path)) as file:
            yield parquet.ParquetFile(file)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise SteerwatchError(f"Cannot read {path} as Parquet: {error}. Export or save it again.") from None


def _from_parquet(
    path: Path, required: Sequence[str], numeric: Sequence[str], textual: Sequence[str]
) -> tuple[Numbers, dict[str, Texts]]:
    with _parquet(path) as file:
        head = Table(path, file.schema_arrow.names, [])
        if file.metadata.num_rows > MAX_PARQUET_ROWS:
            raise SteerwatchError(f"{path} has over {MAX_PARQUET_ROWS:,} rows, the limit for a table. Split it.")
        numbers = {name: head.names[column] for name, column in _places(head, numeric).items()}
        texts = {name: head.names[column] for name, column in _places(head, textual).items()}
        body = file.read([*numbers.values(), *texts.values()])
        if not len(body) or set(required) - {*numbers, *texts}:
            raise SteerwatchError(f"{path} needs the columns {', '.join(required)}, and rows in them.")
        found = {
            name: body[own].cast(pa.float64(), safe=False).to_numpy()
            for name, own in numbers.items()
            if name in required or pa.types.is_floating(body[own].type) or pa.types.is_integer(body[own].type)
        }
        labels = {
            name: _coded(body[own].cast(pa.large_string()).fill_null("").combine_chunks())
            for name, own in texts.items()
        }
    if empty := _incomplete(required, found, labels):
        raise SteerwatchError(f"{path} has a row whose {empty[0]} is empty or not finite. Correct or remove the row.")
    return found, labels


def _places(table: Table, names: Sequence[str]) -> dict[str, int]:
    places = {name: table.find(name) for name in names}
    return {name: place for name, place in places.items() if place is not None}


def _coded(values: pa.Array) -> Texts:
    coded = values.dictionary_encode()
    names = {}
    places = [names.setdefault(text.strip(), len(names)) for text in coded.dictionary.to_pylist()]
    return Texts(list(names), np.array(places)[coded.indices.to_numpy()])
