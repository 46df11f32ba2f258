"""The folder that `analyze` writes, and the record that tells its files from anyone else's."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from deeptrack_e2e._version import __version__
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.experiment.drawing import Style, save_figure
from deeptrack_e2e.experiment.inputs import RECORD, Input
from deeptrack_e2e.experiment.overview import draw_comparison
from deeptrack_e2e.experiment.page import PAGE, page
from deeptrack_e2e.experiment.parts import Plot
from deeptrack_e2e.experiment.run import Results
from deeptrack_e2e.io.atomic import atomic, check_output, check_place
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.earlier import REMEDY, checksum
from deeptrack_e2e.io.spreadsheets import as_spreadsheet_text
from deeptrack_e2e.io.statistics import write_statistics


def check_folder(folder: Path, inputs: Sequence[Input], overwrite: bool) -> None:
    """Refuse, before any work, a folder that can't be written or holds the analysis of other tracks."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder")
    check_place(
        next(each for each in (folder / RECORD, folder, *folder.absolute().parents) if each.parent.exists())
    )
    if overwrite:
        return
    earlier = _earlier(folder)
    known = {each for source in inputs for each in (str(source.path), checksum(str(source.path)))}
    for source in earlier.get("inputs", []):
        if known.isdisjoint((source["file"], source["checksum"])):
            raise InputError(f"{folder} holds the analysis of {source['file']}; {REMEDY}")
    for name, digest in earlier.get("files", {}).items():
        if (folder / name).exists() and _digest(folder / name) != digest:
            raise InputError(f"{folder / name} was changed after it was written; {REMEDY}")


def write_folder(folder: Path, results: Results, inputs: Sequence[Path], overwrite: bool) -> None:
    """Write everything or nothing, and take away what is left of an earlier analysis."""
    earlier = _earlier(folder).get("files", {})
    names: list[str] = []
    folder.mkdir(parents=True, exist_ok=True)
    with atomic(folder / RECORD, names) as scratch:
        figures = _write_parts(scratch.parent, results)
        (scratch.parent / PAGE).write_text(page(results, figures), encoding="utf-8")
        names += sorted(path.name for path in scratch.parent.iterdir())
        for name in (RECORD, *names, *earlier):
            check_output(folder / name, inputs)
            ours = name in earlier or (name == RECORD and earlier)
            if (folder / name).exists() and not (ours or overwrite):
                raise InputError(f"{folder / name} exists, and has no record of what made it; {REMEDY}")
        about = _record(results) | {"files": {name: _digest(scratch.parent / name) for name in names}}
        scratch.write_text(json.dumps(about, indent=2, default=str) + "\n", encoding="ascii")
    for name in earlier.keys() - names:
        (folder / name).unlink(missing_ok=True)


def _write_parts(folder: Path, results: Results) -> dict[str, list[Path]]:
    """The tables and their figures. The result lists the SVG files of each table."""
    style, figures = results.style, {}
    _write_table(results.videos, folder / "videos.csv")
    _write_table(results.conditions, folder / "conditions.csv")
    if len(results.conditions) and len(results.samples) > 1:
        draw = partial(draw_comparison, videos=results.videos, conditions=results.conditions, style=style)
        figures["conditions"] = [save_figure(draw, style, folder / "conditions", legend=False)]
    numbers = {sample.source.name: number for number, sample in enumerate(results.samples, 1)}
    for section in results.sections:
        for name, table in section.tables.items():
            _write_table(table, folder / f"{name}.csv")
        for plot in section.analysis.plots:
            if not len(table := section.tables.get(plot.name, pd.DataFrame())):
                continue
            parts = {plot.name: table}
            if plot.each_video and len(numbers) > 1:
                parts = {
                    f"{plot.name}-{numbers[video]}": rows
                    for video, rows in table.groupby("video", sort=False)
                }
            figures[plot.name] = [
                save_figure(
                    partial(_draw, plot, rows, style), style, folder / name, legend=not plot.each_video
                )
                for name, rows in parts.items()
            ]
    return figures


def _draw(plot: Plot, table: pd.DataFrame, style: Style, figure: Figure) -> None:
    plot.draw(figure, table, style)


def _write_table(table: pd.DataFrame, path: Path) -> None:
    names = {
        name: table[name].map({v: as_spreadsheet_text(v) for v in table[name].unique()})
        for name in table.filter(["video", "condition"])
    }
    # With the mark at its start, a spreadsheet shows µ and ² as they are.
    write_statistics(table.assign(**names), path, "utf-8-sig")


def _record(results: Results) -> dict[str, Any]:
    inputs = [
        {"file": str(each.source.path), "checksum": checksum(str(each.source.path))}
        | {name: value for name, value in asdict(each.source).items() if value and name != "path"}
        | {
            "pixel": each.units.pixel,
            "frame": each.units.frame,
            "tracks": each.whole.count,
            "kept": each.tracks.count,
        }
        for each in results.samples
    ]
    options = results.samples[0].options
    return {
        record.KEY: record.VERSION,
        "written_by": __version__,
        "analyses": [section.analysis.name for section in results.sections],
        "units": {"length": results.style.length, "time": results.style.time},
        "filters": options.filters.given,
        "options": {name: value for name, value in asdict(options).items() if name != "filters"},
        "inputs": inputs,
    }


def _earlier(folder: Path) -> dict[str, Any]:
    found = record.loads((folder / RECORD).read_bytes()) if (folder / RECORD).is_file() else {}
    return found | {
        "files": {name: each for name, each in found.get("files", {}).items() if Path(name).name == name}
    }


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
