"""Whole columns of a table, quickly enough for millions of rows."""

from collections.abc import Sequence
from math import nan
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from ..errors import SteerwatchError
from .tables import Table, below_header, number, read_head, read_table

HEAD_LINES = 300
MISSING = ["", "nan", "NaN", "NA", "N/A", "null"]


class Texts(NamedTuple):
    names: list[str]  # in order of first appearance
    codes: NDArray[np.intp]  # each row's place in `names`


Numbers = dict[str, NDArray[np.float64]]


def read_columns(
    path: Path,
    numbers: Sequence[str],
    texts: Sequence[str] = (),
    optional_numbers: Sequence[str] = (),
    optional_texts: Sequence[str] = (),
) -> tuple[Numbers, dict[str, Texts]]:
    """An optional column may be absent or have empty cells. One that is not all numbers is left out."""
    required = [*texts, *numbers]
    numeric, textual = [*numbers, *optional_numbers], [*texts, *optional_texts]
    if quick := _regular(path, required, numeric, textual):
        return quick
    table, found = read_table(path, *required), {}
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


def _regular(
    path: Path, required: Sequence[str], numeric: Sequence[str], textual: Sequence[str]
) -> tuple[Numbers, dict[str, Texts]] | None:
    """Arrow's reading, if the table has no oddity. Otherwise `tables` reads it, or names the line at fault."""
    try:
        rows, separator = read_head(path, HEAD_LINES)
        head = below_header(path, rows, [[name] for name in required])
        if head is None or not head.rows:
            return None
        numbers, texts = _places(head, numeric), _places(head, textual)
        types = {f"f{column}": pa.float64() for column in numbers.values()}
        types |= {f"f{column}": pa.string() for column in texts.values()}
        commas = any("," in text for column in numbers.values() for text in head.texts(column))
        with path.open("rb") as file:
            body = csv.read_csv(
                file,
                csv.ReadOptions(skip_rows=head.rows[0].line - 1, autogenerate_column_names=True),
                csv.ParseOptions(delimiter=separator[0]),
                csv.ConvertOptions(
                    column_types=types, include_columns=list(types), decimal_point=".,"[commas], null_values=MISSING
                ),
            )
    except (SteerwatchError, pa.ArrowException):
        return None
    found = {name: body[f"f{column}"].to_numpy() for name, column in numbers.items()}
    labels = {name: _coded(body[f"f{column}"].combine_chunks()) for name, column in texts.items()}
    whole = all(np.isfinite(found[name]).all() if name in found else all(labels[name].names) for name in required)
    return (found, labels) if whole else None


def _places(table: Table, names: Sequence[str]) -> dict[str, int]:
    return {name: column for name in names if (column := table.find(name)) is not None}


def _coded(values: pa.Array) -> Texts:
    coded, names = values.dictionary_encode(), {}
    places = [names.setdefault(text.strip(), len(names)) for text in coded.dictionary.to_pylist()]
    return Texts(list(names), np.array(places)[coded.indices.to_numpy()])
