"""CSV, for files that fit in memory. Each is streamed once through Arrow's reader, and its cells are then typed."""

import codecs
import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...._core.errors import DataError
from ...columns import is_named_as_identifier
from ...location import Location
from ...retries import with_retries
from ...snapshot import verify
from ...source import Request, Source
from .. import FileFormat, Files
from ..arrow import ArrowTable
from .layout import Layout, find_layout
from .values import TOTAL, number_in, typed

LARGEST = 4 << 30
_HEAD_BYTES = 4 << 20  # The layout is found in these. No row may be longer.
_CODECS = {"gz": "gzip", "gzip": "gzip", "bz2": "bz2", "zst": "zstd", "zstd": "zstd", "lz4": "lz4"}


def _open(files: Files, request: Request) -> Source:
    size = sum(stamp.size for stamp in files.snapshot.stamps.values())
    if size > LARGEST:
        raise DataError(
            f"{files.title} is {size / 2**30:.1f} GiB of CSV, and the limit is {LARGEST >> 30}. Convert it to Parquet."
        )
    tables = _read_all(files, request.header)
    verify([files.snapshot])
    cells = pa.concat_tables(tables.values())
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(typed, cells.columns, map(is_named_as_identifier, cells.column_names)))
    table = pa.table([column for column, _ in found], cells.column_names)
    faults = {
        name: f"Column {name!r} of {files.title} {fault}, or choose the features with `columns`."
        for name, (_, fault) in zip(cells.column_names, found)
        if fault
    }
    roles = {}
    keys = [files.hive_keys(file) for file in tables]
    for name in {name: None for each in keys for name in each if name not in table.column_names}:
        values = [
            pa.repeat(pa.scalar(each.get(name), pa.string()), len(rows)) for each, rows in zip(keys, tables.values())
        ]
        table, roles[name] = table.append_column(name, pa.chunked_array(values)), "partition key"
    result = ArrowTable(table, files.title, roles=roles, faults=faults)
    result.eager, result.origins = False, files.origins
    result.file_rows = [(files.relative_name(file), len(rows)) for file, rows in tables.items()]
    return result.open(request)


def _read_all(files: Files, header: bool | None) -> dict[Location, Any]:
    """Return the cells of each file that has any. The first says whether all have a header."""
    tables: dict[Location, Any] = {}
    first, names = None, []
    for file in files.locations:
        layout, table = with_retries(partial(_read, file, header), file.unreadable)
        if layout is None:
            continue
        if first is None:
            first, names, header = file, table.column_names, layout.names is not None
        if sorted(table.column_names) != sorted(names):
            raise DataError(f"{file} has other columns than {first}.")
        tables[file] = table if table.column_names == names else table.select(names)
    if not any(map(len, tables.values())):
        raise DataError(f"{files.title} is empty{', but for a header' if tables else ''}.")
    return tables


def _read(file: Location, header: bool | None) -> tuple[Layout | None, Any]:
    codec = _CODECS.get(file.name.lower().rpartition(".")[2])
    with (
        file.fs.open(file.path, "rb") as stored,
        io.BufferedReader(pa.input_stream(stored, codec), _HEAD_BYTES) as text,
    ):
        try:
            if text.peek().startswith(codecs.BOM_UTF8):
                text.read(len(codecs.BOM_UTF8))
            layout = find_layout(text.peek(), header, file)
            if layout is None:
                return None, None
            text.read(layout.data_start)
            return layout, _named(_cells(text, layout, file), layout, file)
        except (UnicodeDecodeError, pa.ArrowInvalid) as error:
            if "UTF8" not in str(error) and not isinstance(error, UnicodeDecodeError):
                raise
            raise DataError(f"{file} is not text in UTF-8. Save it as CSV in UTF-8.") from None


def _cells(text: io.BufferedReader, layout: Layout, file: Location) -> Any:
    """Return the rows of data as text, with nulls for empty cells."""
    names = [f"column{i}" for i in range(layout.width)]
    schema = pa.schema(dict.fromkeys(names, pa.string()))
    if not text.peek().strip():
        return schema.empty_table()
    uneven: list[tuple[int, str]] = []

    def set_aside(row: Any) -> str:
        uneven.append((row.number - 1, row.text))
        return "skip"

    table = pyarrow.csv.read_csv(
        text,
        pyarrow.csv.ReadOptions(column_names=names, block_size=_HEAD_BYTES, use_threads=False),  # to number the rows
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter,
            escape_char=layout.escape or False,
            newlines_in_values=True,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True),
    )
    return _with_uneven_rows(table, uneven, layout, file) if uneven else table


def _with_uneven_rows(table: Any, uneven: list[tuple[int, str]], layout: Layout, file: Location) -> Any:
    """Put back the rows that lack their last, empty cells. A row with a cell too many is an error."""
    rows: list[dict[str, str | None]] = []
    places = []
    for n_set_aside, (number, text) in enumerate(uneven):
        if not text.strip():
            continue
        place, cells = number - n_set_aside, layout.split(text)
        if any(cell.strip() for cell in cells[layout.width :]):
            if '\\"' in text and not layout.escape:
                raise DataError(f'Row {place + len(rows)} of {file} writes a quote as \\". Save it with quotes as "".')
            raise _unnamed_value(file, place + len(rows), layout.width)
        rows.append({name: cell or None for name, cell in zip(table.column_names, cells)})
        places.append(place)
    order = np.insert(np.arange(len(table)), places, len(table) + np.arange(len(rows)))
    return pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)]).take(order)


def _named(cells: Any, layout: Layout, file: Location) -> Any:
    """Name the columns, and drop the empty rows and columns around the table."""
    filled = np.array([_is_filled(column) for column in cells.columns])
    n_rows = int(np.flatnonzero(filled.any(axis=0)).max(initial=-1)) + 1
    if n_rows:
        _check_last_row([column[n_rows - 1].as_py() or "" for column in cells.columns], n_rows - 1, layout, file)
    for column in cells.columns:
        _check_quotes(column, layout, file)
    if layout.names is None:
        return cells[:n_rows]
    used = [i for i, name in enumerate(layout.names) if name or filled[i].any()]
    for i in used[1:]:
        if not layout.names[i]:
            raise _unnamed_value(file, int(filled[i].argmax()), i)
    return cells[:n_rows].select(used).rename_columns([layout.names[i] for i in used])


def _check_last_row(cells: list[str], number: int, layout: Layout, file: Location) -> None:
    given = [cell for cell in cells if cell.strip()]
    if TOTAL.fullmatch(given[0].strip()):
        raise DataError(f"The last row of {file} is a total, and would be clustered as data. Delete it.")
    swallowed = given[-1].splitlines()[1:]
    if swallowed and all(line.count(layout.delimiter) >= max(layout.width - 1, 1) for line in swallowed if line):
        raise DataError(f"Row {number} of {file} opens a quote that is never closed, so the rows after it are lost.")


def _check_quotes(column: Any, layout: Layout, file: Location) -> None:
    """Two stray quotes in a column make one cell of the rows between them, with all their delimiters and numbers."""
    n_lines = pc.count_substring(column, "\n")
    if layout.width == 1 or not pc.max(n_lines).as_py():
        return
    has_whole_rows = pc.equal(pc.count_substring(column, layout.delimiter), pc.multiply(n_lines, layout.width - 1))
    for row in pc.indices_nonzero(pc.and_(has_whole_rows, pc.greater(n_lines, 0)).combine_chunks()).to_pylist():
        pieces = column[row].as_py().replace("\n", layout.delimiter).split(layout.delimiter)
        if any(number_in(piece.strip()) is not None for piece in pieces[1:-1]):
            raise DataError(f"Row {row} of {file} opens a quote that a later row closes, so the rows between are lost.")


def _is_filled(column: Any) -> Any:
    return pc.invert(pc.utf8_is_space(column)).fill_null(False).to_numpy(zero_copy_only=False)


def _unnamed_value(file: Location, row: int, column: int) -> DataError:
    return DataError(f"Row {row} of {file} has a value in column {column + 1}, which the header does not name.")


# Beside .csv files, a .txt file is a note and not more rows.
FORMATS = [FileFormat("CSV", (".csv", ".tsv"), (), _open), FileFormat("CSV", (".txt",), (), _open)]
