"""What the cells of a CSV column hold. A column of numbers is never taken for text in silence."""

import re
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

TOTAL = re.compile("(grand )?totals?:?|sum", re.IGNORECASE)
_GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n")
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_DECIMAL_COMMA = r"^[-+]?\d+(,\d+)?([eE][-+]?\d+)?$"
_THOUSANDS = r"^([-+]?[1-9]\d{0,2}(,\d{3})?|0)$"
_LEADING_ZERO = r"^0\d+$"
_BOOLEAN = "(?i)^(true|false)$"
_DATE = r"^\d{1,4}\.\d{1,2}\.\d{1,4}$"
# Amounts as people format them: with currencies, units, brackets, grouping or a typographic minus.
_NUMBER_LIKE = (
    r"^[-+\x{2212}(<>'=\x22\p{Sc}\p{Z}]*\.?\d[\d.,'\x{2019}\p{Z}]*([eE][-+]?\d+)?[-%)\x22\p{Sc}\p{Z}]*([A-Z]{3})?$"
)


def is_gap(cell: str) -> bool:
    return cell.lower() in _GAPS


def number_in(cell: str) -> float | None:
    if re.match(_NUMBER, cell) or re.match(_DECIMAL_COMMA, cell):
        return float(cell.replace(",", "."))
    return float(cell.lower() == "true") if re.match(_BOOLEAN, cell) else None


def typed(cells: Any, is_identifier: bool) -> tuple[Any, str | None]:
    """Return a column as numbers if it is. If it only looks like numbers, also return what is wrong."""
    if not is_identifier and (fractions := _plain_fractions(cells)) is not None:
        return fractions, None
    text = pc.utf8_trim_whitespace(cells)
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(_GAPS)), None, text)
    if text.null_count == len(text):
        return (pa.nulls(len(cells)) if cells.null_count == len(cells) else cells), None
    if _all(text, _INTEGER):
        return text.cast(pa.int64()), None
    if _all(text, _BOOLEAN):
        return text.cast(pa.bool_()), None
    if (is_identifier and not _all(text, r"^[01]\.0$")) or _all(text, _DATE):
        return cells, None
    if _all(text, _NUMBER):
        if pc.any(padded := _matching(text, _LEADING_ZERO)).as_py():
            return cells, f"{_first(text, padded)}, which may be a code or a number. Remove the leading zeros"
        return text.cast(pa.float64()), None
    if _all(text, _DECIMAL_COMMA):
        if _all(text, _THOUSANDS):
            cell = _first(text, _matching(text, ","))
            return cells, f"{cell}, where the comma may mark decimals or thousands. Save plain numbers"
        return pc.replace_substring(text, ",", ".").cast(pa.float64()), None
    return cells, _stray_cell(text)


def _plain_fractions(cells: Any) -> Any:
    """Return the commonest kind of column at once: numbers that are not all whole, and so are no codes."""
    with suppress(pa.ArrowInvalid):
        numbers = cells.cast(pa.float64())
        if pc.any(pc.less(pc.floor(numbers), numbers)).as_py():
            return numbers
    return None


def _stray_cell(text: Any) -> str | None:
    """Name the cell that spoils a column of numbers. A column of words has none."""
    is_number, has_comma = _matching(text, _NUMBER), _matching(text, _DECIMAL_COMMA)
    is_word = pc.invert(pc.or_(is_number, _matching(text, _NUMBER_LIKE)))
    share, kinds = pc.mean(is_word).as_py(), pc.count_distinct(text.filter(is_word)).as_py()
    if share == 1 or (share > 0.5 and kinds > 2):
        return None
    if share:
        return f"{_first(text, is_word)}, which is not a plain number. Correct the cell"
    if pc.sum(has_comma).as_py() > pc.sum(is_number).as_py():
        return f"{_first(text, pc.invert(has_comma))}, unlike its numbers with decimal commas. Correct the cell"
    return f"{_first(text, pc.invert(is_number))}, which is not a plain number. Correct the cell"


def _matching(text: Any, pattern: str) -> Any:
    return pc.match_substring_regex(text, pattern)


def _all(text: Any, pattern: str) -> bool:
    """Whether every cell that is no gap matches. Most columns that do not show it in their first cells."""
    return all(pc.all(_matching(cells, pattern), min_count=0).as_py() for cells in (text[:100], text))


def _first(text: Any, mask: Any) -> str:
    row = pc.index(mask, True).as_py()
    return f"holds {text[row].as_py()[:40]!r} in row {row}"
