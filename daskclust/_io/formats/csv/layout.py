"""Where the table is in a CSV file, judged from its first rows: the delimiter, any title, and the header."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...._core.errors import DataError
from .values import is_gap, number_in

_DELIMITERS = "\t;|,"  # The first wins a tie, since decimal commas split rows evenly too.
_ESCAPED_QUOTE = re.compile(rb'\\"(?![,;|\t\r\n]|$)')  # as Spark writes it, and unlike "C:\folder\",
_JUDGED_ROWS = 200


class Layout(NamedTuple):
    delimiter: str
    escape: str | None
    width: int
    names: list[str] | None  # None without a header
    data_start: int  # in bytes

    def split(self, text: str) -> list[str]:
        return next(csv.reader([text], delimiter=self.delimiter, escapechar=self.escape))


class _Row(NamedTuple):
    cells: list[str]
    start: int  # in bytes
    stop: int

    @property
    def n_filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(head: bytes, header: bool | None, file: object) -> Layout | None:
    """Return the layout of a file that starts with `head`, or None if it is empty."""
    escape = "\\" if _ESCAPED_QUOTE.search(head) else None
    splits = {each: list(islice(_rows(head, each, escape), _JUDGED_ROWS)) for each in _DELIMITERS}
    delimiter = max(_DELIMITERS, key=lambda each: _evenness(splits[each]))
    if not _evenness(splits[delimiter]):
        delimiter = ","
    rows = _below_any_title(splits[delimiter])
    if not rows:
        return None
    first, others = rows[0], rows[1:]
    if header is None:
        header = _is_header(first.cells, [row.cells for row in others], file)
    if not header:
        return Layout(delimiter, escape, max(len(row.cells) for row in rows), None, first.start)
    n_named = max(i for i, name in enumerate(first.cells) if name) + 1
    width = max(n_named, _commonest(len(row.cells) for row in others or rows)[0])
    return Layout(delimiter, escape, width, (first.cells + [""] * width)[:width], first.stop)


def _rows(head: bytes, delimiter: str, escape: str | None) -> Iterator[_Row]:
    """Yield the rows that are not blank."""
    stop = 0

    def lines() -> Iterator[str]:
        nonlocal stop
        for line in re.finditer(rb"[^\r\n]*(\r\n|\r|\n)|[^\r\n]+", head):
            stop = line.end()
            # The end of the head may cut a character in two.
            yield codecs.getincrementaldecoder("utf-8")().decode(line[0])

    start = 0
    with suppress(csv.Error):  # Under a wrong delimiter, a stray quote can make one endless cell.
        for cells in csv.reader(lines(), delimiter=delimiter, escapechar=escape):
            if (row := _Row([cell.strip() for cell in cells], start, stop)).n_filled:
                yield row
            start = stop


def _commonest(values: Iterable[int]) -> tuple[int, int]:
    """Return the commonest value, which is the largest of several, and its count."""
    return max(Counter(values).items(), key=lambda entry: entry[::-1], default=(0, 0))


def _evenness(rows: list[_Row]) -> float:
    """Return the share of rows that have the usual number of cells, or 0 if that number is 1."""
    width, count = _commonest(len(row.cells) for row in rows)
    return count / len(rows) if width > 1 else 0


def _below_any_title(rows: list[_Row]) -> list[_Row]:
    """Drop the first rows if they are words in far fewer cells than the table has."""
    usual = np.median([row.n_filled for row in rows]) if rows else 0

    def is_title(row: _Row) -> bool:
        is_sparse = row.n_filled < usual / 2 or row.n_filled == 1 < usual
        return is_sparse and any(map(_is_word, row.cells))

    first = next((i for i, row in enumerate(rows) if not is_title(row)), 0)
    follows_directly = first > 0 and rows[first - 1].stop == rows[first].start
    if follows_directly and not any(map(_is_word, rows[first].cells)) and not _is_axis(rows[first].cells):
        first -= 1  # Words directly above the numbers are their header, even if they are few.
    return rows[first:]


def _is_word(cell: str) -> bool:
    return not is_gap(cell) and number_in(cell) is None


def _numbers(cells: list[str]) -> list[float]:
    return [number for number in map(number_in, cells) if number is not None]


def _is_axis(cells: list[str]) -> bool:
    """Whether the numbers in a row are spaced as wavelengths or years are: evenly, or at least in a long run."""
    steps = np.diff([number for number in _numbers(cells) if np.isfinite(number)])
    is_monotonic = (steps > 0).all() or (steps < 0).all()
    return len(steps) >= 2 and bool(is_monotonic and (len(steps) >= 9 or np.allclose(steps, steps[0])))


def _is_header(first: list[str], others: list[list[str]], file: object) -> bool:
    columns = [[row[i] for row in others if i < len(row)] for i in range(len(first))]
    words = [(cell, column) for cell, column in zip(first, columns) if _is_word(cell)]
    numbers = _numbers(first)
    if words:
        is_above_numbers = any(len(_numbers(column)) > sum(map(_is_word, column)) for _, column in words)
        if is_above_numbers or not numbers:
            return True
        if any(cell in column for cell, column in words):  # 5.1,3.5,setosa
            return False
        if _is_axis(first) or all(number.is_integer() for number in numbers):  # country,2019,2020
            return True
    elif numbers == list(range(max(len(numbers), 2))):  # pandas' names for columns that have none
        return True
    elif not (_is_axis(first) and not any(map(_is_axis, others))) and not _is_far_from(first, columns):
        return False
    raise DataError(
        f"The first row of {file}, which starts {', '.join(first[:4])!r}, may be a header or data. "
        "Say which with `header=True` or `header=False`."
    )


def _is_far_from(first: list[str], columns: list[list[str]]) -> bool:
    """Whether a row's numbers rise or fall, and each is farther from the rest of its column than that is wide."""
    pairs = [(number_in(cell), _numbers(column)) for cell, column in zip(first, columns) if not is_gap(cell)]
    numbers = _numbers(first)
    if len(pairs) < 2 or numbers not in (sorted(numbers), sorted(numbers, reverse=True)):
        return False
    return all(
        number is not None and len(rest) >= 3 and not 2 * min(rest) - max(rest) <= number <= 2 * max(rest) - min(rest)
        for number, rest in pairs
    )
