"""Tables of statistics, written for spreadsheets."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def write_statistics(table: pd.DataFrame, path: Path, encoding: str = "utf-8") -> None:
    """As CSV, with floats to seven digits. pandas' own `float_format` is several times slower."""
    floats = {
        name: [f"{value:.7g}" if value == value else "" for value in column.tolist()]
        for name, column in table.select_dtypes("floating").items()
    }
    table.assign(**floats).to_csv(path, index=False, encoding=encoding)
