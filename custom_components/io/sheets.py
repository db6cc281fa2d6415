"""The cells of a CSV file or an Excel workbook, as text."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from custom_components.errors import UserError
from custom_components.io.files import reading, suffix

SHEETS = frozenset({".csv", ".tsv", ".txt", ".xlsx"})

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 30
_LITERAL = r'(?:"[^"]*"|\\.)*'
_IDENTIFIER_FORMAT = re.compile(rf"({_LITERAL})(0(?:(?:\\?[- ])?0)+)({_LITERAL})")  # 00000, 00-000 or "P"000


def read_rows(path: Path, *, is_header: Callable[[Sequence[str]], bool] = any) -> list[list[str]]:
    """Every row, trimmed, in the delimiter or from the sheet that gives a header. Nothing if none does."""
    with reading(path):
        if suffix(path) == ".xlsx":
            return next((rows for rows in _worksheets(path) if any(map(is_header, rows[:_TITLE_ROWS]))), [])
        text = _decoded(path.read_bytes())
    for line in text.split("\n", _TITLE_ROWS)[:_TITLE_ROWS]:
        splits = {delimiter: next(csv.reader([line[:10_000]], delimiter=delimiter), []) for delimiter in _DELIMITERS}
        if fitting := [delimiter for delimiter, cells in splits.items() if is_header(cells)]:
            # A header of one column fits them all. The last is the least likely to cut a file's name.
            return _split(path, text, max(reversed(fitting), key=lambda delimiter: len(splits[delimiter])))
    return []


def _decoded(data: bytes) -> str:
    """Excel saves text as UTF-8, as UTF-16 with its mark, or in Windows' code page."""
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup
    return io.StringIO(text, newline=None).read()  # with one kind of line end


def _split(path: Path, text: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}; check the quotation marks.") from error


def _worksheets(path: Path) -> list[list[list[str]]]:
    import openpyxl

    book = openpyxl.load_workbook(path, data_only=True)
    return [
        [[_text(cell.value, cell.number_format) for cell in row] for row in sheet.rows] for sheet in book.worksheets
    ]


def _text(value: object, number_format: str) -> str:
    """A cell's whole value, however Excel rounds it, but an identifier as it is shown."""
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # some writers store 123 as 123.0
    if type(value) is int and value >= 0 and (shown := _IDENTIFIER_FORMAT.fullmatch(number_format)):
        before, zeros, after = (re.sub(r'["\\]', "", part) for part in shown.groups())
        return f"{before}{_filled_in(zeros, value)}{after}".strip()
    return "" if value is None else str(value).strip()


def _filled_in(zeros: str, value: int) -> str:
    """`00-000` and 123 give 00-123. The first place takes the digits that do not fit."""
    places = zeros.count("0")
    digits = str(value).zfill(places)
    first = len(digits) - places + 1
    return zeros.replace("0", "{}").format(digits[:first], *digits[first:])
