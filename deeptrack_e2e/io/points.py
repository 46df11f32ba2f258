"""Tables of points, as trackpy, TrackMate and spreadsheets save them."""

import csv
import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.spreadsheets import from_spreadsheet_text

# Our name for each column that linking needs, and what other programs call it, likeliest first.
NAMES = {
    "frame": ("frame", "t", "slice"),
    "y": ("y", "position_y"),
    "x": ("x", "position_x"),
    "z": ("z", "position_z"),
}
_UNIT = re.compile(r"[(\[](px|pixels?|[nuµμ]m|microns?)[)\]]\s*$", re.IGNORECASE)
REQUIRED = {"frame", "y", "x"}
HEADER_WITHIN = 20
LAST_FRAME = 10**9
INTEGER = r"-?(?:0|[1-9][0-9]{0,17})"
DECIMAL = r"-?(?:(?:0|[1-9][0-9]{0,14})(?:[.,][0-9]+(?:[eE][-+]?[0-9]+)?|[eE][-+][0-9]+)?|inf)|NaN|nan"


def read_points(path: Path) -> pd.DataFrame:
    """The table, with numeric `frame, y, x` and perhaps `z`, and its other columns as they were."""
    try:
        separator, header, skipped = _layout(path)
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
    nameless = [i for i, name in enumerate(header) if not name and (i == 0 or (table.iloc[:, i] == "").all())]
    table = table.iloc[:, [i for i in range(len(header)) if i not in nameless]]
    table = standard_points(table, str(path), "line", decimal_comma=separator != ",")
    for name in table.columns.difference(list(NAMES)):
        table[name] = _typed(table[name], decimal_comma=separator != ",")
    return table


def standard_points(
    table: pd.DataFrame, source: str = "the table", unit: str = "row", decimal_comma: bool = False
) -> pd.DataFrame:
    """A copy of a table with the columns that linking needs renamed and checked."""
    names = [str(name) for name in table.columns]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{source} has more than one column named {repeated[0]!r}")
    ours = _recognised(names)
    if missing := sorted(REQUIRED - set(ours.values())):
        raise InputError(f"{source} has no column named {' or '.join(missing)}")
    table = table.set_axis([ours.get(name, name) for name in names], axis=1)
    for name in ours.values():
        values = _numbers(table[name], decimal_comma)
        wrong, wanted = ~np.isfinite(values), "a number"
        if name == "frame":
            wrong, wanted = (values != np.round(values)) | (np.abs(values) > LAST_FRAME), "a frame number"
        if wrong.any():
            first = wrong.argmax()
            where, value = f"{source}, {unit} {table.index[first]}", str(table[name].iloc[first])
            raise InputError(f"{where}: {name} is {value!r}, which is not {wanted}")
        table[name] = values.astype(np.int64) if name == "frame" else values
    return table


def _recognised(names: list[str]) -> dict[str, str]:
    """Map a table's names to ours. An exact match comes before another case or program's name."""
    found = {}
    for ours, known in NAMES.items():
        matches = [name for alias in known for name in names if _UNIT.sub("", name).strip().lower() == alias]
        if matches:
            found[ours if ours in matches else matches[0]] = ours
    return found


def _layout(path: Path) -> tuple[str, list[str], int]:
    """The separator, the column names, and the number of lines before the first point."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, HEADER_WITHIN))
    for number, line in enumerate(lines, 1):
        for separator in ",;\t":
            header = [
                from_spreadsheet_text(name.strip())
                for name in next(csv.reader([line], delimiter=separator), [])
            ]
            if set(_recognised(header).values()) >= REQUIRED:
                # TrackMate 7 repeats the header as names, short names and units.
                below = next(csv.reader(lines[number : number + 1], delimiter=separator), [])
                return separator, header, number + 3 * ("POSITION_X" in header and "Frame" in below)
    raise InputError(
        f"{path} needs columns named frame, y and x, or TrackMate's FRAME, POSITION_Y and POSITION_X"
    )


def _numbers(column: pd.Series, decimal_comma: bool) -> np.ndarray:
    """The column as floats, exact to the last digit, with NaN for what is not a number."""
    if decimal_comma and column.str.contains(",", regex=False).any():
        # Beside decimal commas, a point may mark thousands.
        column = column.mask(column.str.contains(".", regex=False), "").str.replace(",", ".")
    try:
        return column.to_numpy(float)
    except TypeError, ValueError:
        numeric = pd.to_numeric(column, errors="coerce").notna()
        return column.where(numeric).to_numpy(float, na_value=np.nan)


def _typed(column: pd.Series, decimal_comma: bool) -> pd.Series:
    """Numbers as numbers, and anything else, such as a well named 007, as the text that it was."""
    filled = column[column != ""]
    cells = "\0".join(filled) + "\0"  # one pass of the pattern is far quicker than one for each cell
    if re.fullmatch(f"(?:{INTEGER}\0)++", cells):
        return filled.astype(np.int64 if len(filled) == len(column) else "Int64").reindex(column.index)
    if re.fullmatch(f"(?:(?:{DECIMAL})\0)++", cells):
        values = _numbers(column, decimal_comma)
        if np.isnan(values).sum() == column.isin(["", "NaN", "nan"]).sum():
            return pd.Series(values, column.index)
    return column.map(from_spreadsheet_text).astype(object) if "'" in cells else column
