"""The cells of a CSV file or an Excel workbook, as text."""

import csv
import io
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from custom_components.errors import UserError
from custom_components.io.files import reading, suffix

SHEETS = frozenset({".csv", ".tsv", ".txt", ".xlsx"})

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 30


def read_rows(path: Path, *, is_header: Callable[[Sequence[str]], bool] = any) -> list[list[str]]:
    """Every row, trimmed, in the delimiter or from the sheet that gives a header. Nothing if none does."""
    with reading(path):
        if suffix(path) == ".xlsx":
            return next((rows for rows in _worksheets(path) if any(map(is_header, rows[:_TITLE_ROWS]))), [])
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise UserError(f"{path}: the text is not UTF-8; in Excel, save it as 'CSV UTF-8' or .xlsx.") from error
    for line in text.split("\n", _TITLE_ROWS)[:_TITLE_ROWS]:
        splits = {delimiter: next(csv.reader([line[:10_000]], delimiter=delimiter), []) for delimiter in _DELIMITERS}
        if fitting := [delimiter for delimiter, cells in splits.items() if is_header(cells)]:
            # A header of one column fits them all. The last is the least likely to cut a file's name.
            return _split(path, text, max(reversed(fitting), key=lambda delimiter: len(splits[delimiter])))
    return []


def _split(path: Path, text: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}; check the quotation marks.") from error


def _worksheets(path: Path) -> list[list[list[str]]]:
    import openpyxl

    book = openpyxl.load_workbook(path, data_only=True)
    return [[[_text(value) for value in row] for row in sheet.values] for sheet in book.worksheets]


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value).strip()
