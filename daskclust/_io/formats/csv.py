"""CSV, for files that fit in memory. DuckDB splits the text into cells, and this finds the table in them."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._core.errors import DataError
from ..columns import is_named_as_identifier
from ..location import Location, Stamp
from ..retries import unreadable
from ..source import Request, Source
from . import FileFormat, Files
from .arrow import ArrowTable

LARGEST = 4 << 30
_GAPS = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n"])
_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_DECIMAL_COMMA = r"^[-+]?\d+(,\d+)?([eE][-+]?\d+)?$"
_THOUSANDS = r"^([-+]?[1-9]\d{0,2}(,\d{3})?|0)$"
# Amounts as people format them: with currencies, units, brackets, grouping or a typographic minus.
_NUMBER_LIKE = (
    r"^[-+\x{2212}(<>'=\x22\p{Sc}\p{Z}]*\.?\d[\d.,'\x{2019}\p{Z}]*([eE][-+]?\d+)?[-%)\x22\p{Sc}\p{Z}]*([A-Z]{3})?$"
)
_DATE = r"^\d{1,4}\.\d{1,2}\.\d{1,4}$"


def csv_table(title: str, origins: Sequence[Location], details: dict[str, Stamp]) -> ArrowTable:
    size = sum(file.size for file in details.values())
    if size > LARGEST:
        raise DataError(
            f"{title} is {size / 2**30:.1f} GiB of CSV, and the limit is {LARGEST >> 30}. Convert it to Parquet."
        )
    files = [origins[0].at(path) for path in details]
    if empty := [path for path, file in details.items() if not file.size]:
        raise DataError(f"{origins[0].at(empty[0])} is empty.")
    tables = [_find_table(_cells(file), file) for file in files]
    for file, table in zip(files, tables):
        if sorted(table.column_names) != sorted(tables[0].column_names):
            raise DataError(f"{file} has other columns than {files[0]}.")
    table = pa.concat_tables([tables[0], *(table.select(tables[0].column_names) for table in tables[1:])])
    # pandas and R write their index first, and without a name.
    roles = {name: "index" for name in table.column_names[:1] if name in ("", "Unnamed: 0")}
    faults = {}
    for i, name in enumerate(table.column_names):
        column, fault = _typed(table[i], is_named_as_identifier(name))
        table = table.set_column(i, name, column)
        if fault:
            faults[name] = f"Column {name!r} of {title} {fault}, or choose the features with `columns`."
    result = ArrowTable(table, title, roles=roles, faults=faults)
    result.eager, result.origins = False, origins
    return result


def _cells(file: Location) -> Any:
    """Return every cell as text. Left to find the header itself, DuckDB can drop leading rows of data."""
    with (
        tempfile.TemporaryDirectory() as folder,
        duckdb.connect(config={"autoinstall_known_extensions": False}) as db,
    ):
        path = f"{folder}/cells.csv"
        options = {"auto_detect": False, "header": False, "null_padding": True, "parallel": False}
        try:
            with (
                file.fs.open(file.path, "rt", compression="infer", encoding="utf-8-sig") as text,
                open(path, "w", encoding="utf-8") as copy,
            ):
                shutil.copyfileobj(text, copy)
            db.execute("SET enable_progress_bar = false")
            for ragged in (False, True):  # Rows of unequal length make any file look like one column.
                query = "SELECT Delimiter, len(Columns) FROM sniff_csv(?, ignore_errors = ?)"
                delimiter, width = db.execute(query, [path, ragged]).fetchall()[0]
                if width > 1:
                    break
            columns = {f"column{i}": "VARCHAR" for i in range(width + 1)}  # One spare, to catch rows that are too long.
            return db.read_csv(path, sep=delimiter, columns=columns, **options).to_arrow_table()  # type: ignore[arg-type]
        except (duckdb.Error, UnicodeError, EOFError) as error:
            reason = file.explain(error).replace(path, file.name)
            raise DataError(unreadable(file, f"{reason.rstrip('.')}. Save it as CSV in UTF-8.")) from None


def _find_table(cells: Any, file: Location) -> Any:
    """Drop blank rows and columns and any title, and name the columns."""
    filled = np.array([pc.utf8_trim_whitespace(column).fill_null("").to_numpy(False) != "" for column in cells.columns])
    counts = filled.sum(axis=0)
    if not counts.any():
        raise DataError(f"{file} is empty.")
    rows, usual = np.flatnonzero(counts), np.median(counts[counts > 0])

    def words(row: int) -> list[str]:
        return [(column[row].as_py() or "").strip() for column in cells.columns]

    def is_data(row: int) -> bool:
        given = [word for word in words(row) if word.lower() not in _GAPS.to_pylist()]
        numbers = [word for word in given if re.match(_NUMBER, word) or re.match(_DECIMAL_COMMA, word)]
        return len(numbers) == len(given) and given != [str(i) for i in range(max(len(given), 2))]

    while len(rows) > 1 and counts[rows[0]] < usual / 2 + (counts[rows[0]] == 1 < usual) and not is_data(rows[0]):
        if counts[rows[0]] == 1 and is_data(rows[1]) and not filled[0, rows[0]]:
            break  # The header of an index and one column.
        rows = rows[1:]
    if is_data(rows[0]):
        names = [f"column{i}" for i in range(cells.num_columns)]
    else:
        names, rows = words(rows[0]), rows[1:]
    if len(rows) and re.fullmatch("(grand )?totals?:?|sum", next(filter(None, words(rows[-1]))).lower()):
        raise DataError(f"The last row of {file} is a total, and would be clustered as data. Delete it.")
    used = [i for i, name in enumerate(names) if filled[i, rows].any() or (name and not len(rows))]
    for i in used[1:]:
        if not names[i]:
            row = int(filled[i, rows].argmax())
            raise DataError(f"Row {row} of {file} has a value in column {i + 1}, which the header does not name.")
    return cells.select(used).rename_columns([names[i] for i in used]).take(rows)


def _typed(cells: Any, is_id: bool) -> tuple[Any, str | None]:
    """Return a column as numbers if it is. If it only looks like numbers, also return what is wrong."""
    text = pc.utf8_trim_whitespace(cells)
    lower = pc.utf8_lower(text)
    text = pc.if_else(pc.is_in(lower, _GAPS), None, text)

    def matching(pattern: str) -> Any:
        return pc.match_substring_regex(text, pattern)

    def first(mask: Any) -> str:
        row = pc.index(mask, True).as_py()
        return f"holds {text[row].as_py()[:40]!r} in row {row}"

    if text.null_count == len(text):
        return cells, None
    if pc.all(matching(r"^(0|-?[1-9]\d{0,17})$")).as_py():
        return text.cast(pa.int64()), None
    if is_id or pc.all(matching(_DATE)).as_py():
        return cells, None
    if pc.all(matching("(?i)^(true|false)$")).as_py():
        return text.cast(pa.bool_()), None
    if pc.all(is_number := matching(_NUMBER)).as_py():
        if pc.any(padded := matching(r"^0\d+$")).as_py():
            return cells, f"{first(padded)}, which may be a code or a number. Remove the leading zeros"
        return text.cast(pa.float64()), None
    if pc.all(matching(_DECIMAL_COMMA)).as_py():
        if pc.all(matching(_THOUSANDS)).as_py():
            return (
                cells,
                f"{first(pc.invert(is_number))}, where the comma may mark decimals or thousands. Save plain numbers",
            )
        return pc.replace_substring(text, ",", ".").cast(pa.float64()), None
    is_word = pc.invert(pc.or_(is_number, matching(_NUMBER_LIKE)))
    share, kinds = pc.mean(is_word).as_py(), pc.count_distinct(text.filter(is_word)).as_py()
    if share <= 0.5 or (share < 1 and kinds <= 2):
        return (
            cells,
            f"{first(is_word if share else pc.invert(is_number))}, which is not a plain number. Correct the cell",
        )
    return cells, None


def _open(files: Files, request: Request) -> Source:
    return csv_table(files.title, files.origins, files.snapshot.stamps).open(request)


# Beside .csv files, a .txt file is a note and not more rows.
FORMATS = [FileFormat("CSV", (".csv", ".tsv"), (), _open), FileFormat("CSV", (".txt",), (), _open)]
