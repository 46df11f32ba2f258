"""One page with every figure and the numbers that matter. It needs no other file."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd

from deeptrack_e2e._version import __version__
from deeptrack_e2e.analysis.bootstrap import CONFIDENCE
from deeptrack_e2e.experiment.run import Results, Section

PAGE = "index.html"
_OPEN_NOTES = 8
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Analysis of tracks</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 66rem;
  margin: 2rem auto; padding: 0 1rem }
h2 { border-top: 1px solid #ddd; padding-top: 1rem; margin-top: 2rem }
table { border-collapse: collapse; display: block; overflow-x: auto; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .15rem 1.2rem .15rem 0; border-bottom: 1px solid #eee }
figure { display: inline-table; vertical-align: top; margin: 1rem 1.5rem 0 0 }
figcaption { display: table-caption; caption-side: bottom; color: #555; font-size: 13px }
img { max-width: min(100%, 92vw); zoom: 1.15 }
</style>"""


def page(results: Results, figures: dict[str, list[Path]]) -> str:
    """`figures` has the SVG files of each table."""
    parts = [_HEAD, "<h1>Analysis of tracks</h1>", f"<p>{escape(replication(results))}</p>"]
    if len(results.conditions):
        lines = stated(results.conditions)
        parts += [_table(lines.columns, lines.to_numpy()), _links("conditions.csv", "videos.csv")]
    caption = f"One dot a video. Black is the condition's value and its {CONFIDENCE:.0%} interval."
    parts += [_figure(path, "conditions", caption) for path in figures.get("conditions", [])]
    for section in results.sections:
        parts += _section(section, figures, len(results.samples) > 1)
    return "\n".join([*parts, *_inputs(results), "</html>\n"])


def replication(results: Results) -> str:
    """What the intervals rest on."""
    videos, conditions, table = len(results.samples), results.style.conditions, results.conditions
    lines = [
        f"{videos} video{'s' * (videos > 1)}"
        + (f" in {len(conditions)} conditions." if len(conditions) > 1 else ".")
    ]
    if table.low.notna().any():
        lines.append(f"Brackets hold {CONFIDENCE:.0%} intervals.")
    if len(conditions) > 1:
        lines.append(f"Differences are from {conditions[0]}.")
    if (table.replicate == "cell").any():
        lines.append(
            "With one video of a condition, cells are the replicates, and say nothing of other videos."
        )
    elif videos > 1 and (table.n == 1).any():
        lines.append("An interval takes two videos of a condition.")
    return " ".join(lines)


def stated(conditions: pd.DataFrame) -> pd.DataFrame:
    """The comparison as text."""
    rows = [
        {
            "Measure": row.measure + (f" ({row.unit})" if row.unit else ""),
            "Condition": row.condition,
            "Value": _with_interval(row.value, row.low, row.high),
            "Replicates": f"{row.n} {row.replicate}{'s' * (row.n > 1)}",
            "Difference": _with_interval(row.difference, row.difference_low, row.difference_high),
        }
        for row in conditions.itertuples()
    ]
    table = pd.DataFrame(rows)
    return table if conditions.condition.nunique() > 1 else table.drop(columns=["Condition", "Difference"])


def _with_interval(value: float, low: float, high: float) -> str:
    value, low, high = (float(f"{each:.3g}") for each in (value, low, high))
    return "" if np.isnan(value) else f"{value:g}" + ("" if np.isnan(low) else f" [{low:g}, {high:g}]")


def _section(section: Section, figures: dict[str, list[Path]], several: bool) -> Iterator[str]:
    yield f"<h2>{escape(section.analysis.title)}</h2>"
    notes = "".join(
        f"<li>{f'<b>{escape(name)}</b>: ' * several}{escape(text)}</li>" for name, text in section.notes
    )
    if notes:
        folded = len(section.notes) > _OPEN_NOTES
        yield (
            f"<details><summary>Each video</summary><ul>{notes}</ul></details>"
            if folded
            else f"<ul>{notes}</ul>"
        )
    for plot in section.analysis.plots:
        yield from (_figure(path, plot.name, plot.caption) for path in figures.get(plot.name, []))
    if others := [f"{name}.csv" for name in section.tables if name not in figures]:
        yield f"<p>{_links(*others)}</p>"


def _inputs(results: Results) -> Iterator[str]:
    given = results.samples[0].options.filters.given
    filters = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in given.items())
    yield f"<h2>Inputs</h2><p>Filters: {escape(filters or 'none')}. Made by deeptrack-e2e {__version__}.</p>"
    length, time = results.style.length, results.style.time
    rows = (
        (
            number,
            each.source.name,
            each.source.condition,
            each.whole.count,
            each.tracks.count,
            f"{each.units.pixel:.4g}",
            f"{each.units.frame:.4g}",
        )
        for number, each in enumerate(results.samples, 1)
    )
    yield _table(
        ("", "Video", "Condition", "Tracks", "Kept", f"Pixel ({length})", f"Interval ({time})"), rows
    )


def _figure(path: Path, table: str, caption: str) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(path.read_bytes()).decode()}"
    image = f'<img alt="{escape(caption)}" src="{source}">'
    links = _links(f"{table}.csv", path.name, f"{path.stem}.pdf")
    return f"<figure>{image}<figcaption>{escape(caption)} {links}</figcaption></figure>"


def _links(*names: str) -> str:
    return " · ".join(f'<a href="{name}">{name}</a>' for name in names)


def _table(header: Iterable[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Iterable[object], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{line(header, 'th')}{''.join(line(row, 'td') for row in rows)}</table>"
