"""The cells of a table of points, as programs and spreadsheets save them in text."""

import csv
import re
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.headers import Column, missing, recognised
from deeptrack_e2e.io.spreadsheets import from_spreadsheet_text

_HEADER_WITHIN = 20
_INTEGER = r"-?(?:0|[1-9][0-9]{0,17})"
_DECIMAL = r"-?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+(?:[eE][-+]?[0-9]+)?|[eE][-+][0-9]+)?|inf)|NaN|nan"
_SPACES = " \u00a0\u202f'"


def read_cells(path: Path) -> tuple[pd.DataFrame, dict[str, str], str]:
    """The text of each cell by line number, the units in a row below the header, and the separator."""
    try:
        separator, header, units, skipped = _layout(path)
        table = pd.read_csv(
            path, sep=separator, skiprows=skipped, header=None, names=range(len(header)),
            dtype=object, na_filter=False, skip_blank_lines=False, skipinitialspace=True,
            encoding="utf-8-sig",
        )  # fmt: skip
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path} is not a valid table: {str(error).strip()}") from error
    if not isinstance(table.index, pd.RangeIndex):
        raise InputError(f"{path}, line {skipped + 1} has more cells than the header")
    table.index += skipped + 1
    table = table[(table != "").any(axis=1)].set_axis(header, axis=1)
    # A column without a name is pandas's row index, or comes from a trailing separator.
    named = [i for i, name in enumerate(header) if name or (i > 0 and (table.iloc[:, i] != "").any())]
    if len(table):
        _check_last_row(path, separator, table, named[-1])
    return table.iloc[:, named], units, separator


def _layout(path: Path) -> tuple[str, list[str], dict[str, str], int]:
    """The separator, the column names, their units, and the number of lines before the first point."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, _HEADER_WITHIN))
    if not lines:
        raise InputError(f"{path} is empty")
    for number, line in enumerate(lines, 1):
        for separator in ",;\t":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [from_spreadsheet_text(name.strip()) for name in cells]
            if not missing(found := recognised(header)):
                below = csv.reader(lines[number : number + 3], delimiter=separator, skipinitialspace=True)
                rows = [dict(zip(header, row, strict=False)) for row in below]
                rows = _header_rows(rows, found["x"].name)
                # Fiji calls its row numbers " ", by which its tables are known.
                header[0] = header[0] or (" " if line.startswith(f" {separator}") else "")
                return separator, header, rows[-1] if rows else {}, number + len(rows)
    raise InputError(f"{path} needs columns named frame, y and x, or the names that docs/tables.md lists")


def _header_rows(rows: list[dict[str, str]], x: str) -> list[dict[str, str]]:
    """The rows down to that of the units. TrackMate 7 has names and short names above it."""
    rows = list(takewhile(lambda row: not any(re.match(r"-?\d", cell) for cell in row.values()), rows))
    for count, row in enumerate(rows, 1):
        cell = row.get(x, "").strip()
        if re.fullmatch(r"(?i)[(\[].*[)\]]|px|pixels?|-", cell) or Column.of(x, cell).microns:
            return rows[:count]
    return []


def _check_last_row(path: Path, separator: str, table: pd.DataFrame, last_column: int) -> None:
    """A last line that has no end, and lacks cells that every other row fills, was cut."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2**16))
        tail = re.split(rb"[\r\n]", file.read())[-1]
    filled = table.iloc[:, last_column] != ""
    if (
        tail.strip()
        and tail.count(separator.encode()) < last_column
        and filled.iloc[:-1].any() > filled.iloc[-1]
    ):
        raise InputError(f"{path} is truncated within line {table.index[-1]}")


@dataclass(frozen=True)
class Notation:
    """How a table writes numbers: its decimal mark, and any marks between thousands."""

    decimal: str = "."
    thousands: str = _SPACES

    @classmethod
    def of(cls, positions: pd.DataFrame, separator: str) -> Notation:
        """By the positions. A number such as 1,234 in a file of commas settles nothing, and is refused."""
        cells = "\0".join(positions.to_numpy().ravel())
        if "," not in cells:
            return cls("," if separator != "," and "." not in cells else ".")
        if re.search(r",\d{3}\.\d", cells):
            return cls(".", _SPACES + ",")
        if re.search(r"\.\d{3},\d", cells):
            return cls(",", _SPACES + ".")
        return cls("," if separator != "," or re.search(r",(?!\d{3}(?!\d))", cells) else ".")

    def plain(self, column: pd.Series) -> pd.Series:
        """The cells as Python writes numbers. One that doesn't follow the notation becomes "?"."""
        if re.search(f"[{self.thousands}]", "".join(column)):
            grouped = rf"-?[1-9]\d{{0,2}}(?:[{self.thousands}]\d{{3}})+(?:[{self.decimal}]\d+)?"
            bare = column.str.replace(f"[{self.thousands}]", "", regex=True)
            column = column.mask(column.str.fullmatch(grouped), bare).str.strip()
        if self.decimal == ".":
            return column
        # Beside decimal commas, a point may mark thousands.
        return column.mask(column.str.contains(".", regex=False), "?").str.replace(",", ".")

    def typed(self, column: pd.Series, separator: str) -> pd.Series:
        """Numbers as numbers, and anything else, such as a well named 007, as the text that it was."""
        text = "".join(column)
        marks = {mark for mark in ".," if mark in text}
        # A column may have a decimal mark of its own, where it can't be one of thousands.
        own = len(marks) == 1 and self.thousands == _SPACES and (separator != "," or marks == {"."})
        plain = (Notation(*marks) if own else self).plain(column)
        filled = plain[plain != ""]
        cells = "\0".join(filled) + "\0"  # one pass of the pattern is far quicker than one for each cell
        if re.fullmatch(f"(?:{_INTEGER}\0)++", cells):
            return filled.astype(np.int64 if len(filled) == len(column) else "Int64").reindex(column.index)
        if re.fullmatch(f"(?:(?:{_DECIMAL})\0)++", cells):
            return pd.Series(floats(plain), column.index)
        return column.map(from_spreadsheet_text).astype(object) if "'" in text else column


def floats(column: pd.Series) -> np.ndarray:
    """The column, exact to the last digit, with NaN for what is not a number."""
    try:
        return column.to_numpy(float)
    except TypeError, ValueError:
        numeric = pd.to_numeric(column, errors="coerce").notna()
        return column.where(numeric).to_numpy(float, na_value=np.nan)
