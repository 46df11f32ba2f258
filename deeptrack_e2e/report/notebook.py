"""How tracks show themselves in a notebook."""

from html import escape

from deeptrack_e2e.analysis.paths import timeline
from deeptrack_e2e.analysis.summary import Results
from deeptrack_e2e.data.graph import TrackGraph

_FIRST_ROWS = 5


def as_html(tracks: TrackGraph) -> str:
    """The size, the main results and the first rows."""
    heading = f"{tracks.count:,} tracks of {len(tracks):,} points in {len(timeline(tracks)):,} frames"
    origin = [f"{key}: {tracks.settings[key]}" for key in ("source", "model") if tracks.settings.get(key)]
    lines = "<br>".join(escape(line) for line in [*origin, *Results(tracks).text.splitlines()])
    first = TrackGraph({name: values[:_FIRST_ROWS] for name, values in tracks.columns.items()})
    table = first.to_dataframe().to_html(index=False, border=0, float_format="{:.5g}".format)
    return f"<div><p><strong>{heading}</strong></p><p>{lines}</p>{table}</div>"
