"""TrackMate's XML. Its positions are in the image's calibrated units, and one lineage is one Track."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np

from deeptrack_e2e.data.calibration import Calibration, microns, seconds
from deeptrack_e2e.data.detections import Columns
from deeptrack_e2e.data.edges import EdgeTable
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.markup import DECLARATION, attributes, elements
from deeptrack_e2e.io.formats.table import as_rows, depths, diameters, identifiers, numeric, scores
from deeptrack_e2e.io.lengths import in_microns, with_stated

# The layout of this version's files is the one that is written.
_VERSION = "7.0.0"
_DIMENSIONS = {"QUALITY": "QUALITY", "RADIUS": "LENGTH", "POSITION_T": "TIME"} | {
    f"POSITION_{axis}": "POSITION" for axis in "XYZ"
}
_STANDARD = {"frame": "FRAME", "y": "POSITION_Y", "x": "POSITION_X", "z": "POSITION_Z", "score": "QUALITY"}
_FILTERS = """\
<InitialSpotFilter feature="QUALITY" value="0.0" isabove="true"/>
<SpotFilterCollection/>
<TrackFilterCollection/>
<AnalyzerCollection><SpotAnalyzers/><EdgeAnalyzers/><TrackAnalyzers/></AnalyzerCollection>
"""


def write(tracks: TrackGraph, path: Path) -> None:
    """Every column of numbers becomes a feature of the spots."""
    calibration = Calibration.from_record(tracks.settings)
    size, interval = calibration.pixel_size, calibration.frame_interval
    features = _standard_features(tracks, calibration)
    own = {name: values for name, values in numeric(tracks).items() if name not in _STANDARD}
    names = identifiers(own, taken=[*features, "ID", "name", "TRACK_ID", "ROI_N_POINTS"])
    features |= {
        names[name]: values.astype(int) if values.dtype == bool else values for name, values in own.items()
    }
    stored = {name: [names[name], values.dtype.name] for name, values in own.items()}
    units = attributes(spatialunits="micron" if size else "pixel", timeunits="sec" if interval else "frame")
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{DECLARATION}<TrackMate version="{_VERSION}">\n')
        file.write(f"<Log>{escape(json.dumps(record.of(tracks, columns=stored)))}\n</Log>\n<Model {units}>\n")
        file.writelines(_declarations(features))
        file.writelines(_spots(features))
        file.writelines(_tracks(tracks.edges))
        file.write(f"</Model>\n<Settings>\n<ImageData {_image(tracks, calibration)}/>\n{_FILTERS}")
        file.write('</Settings>\n<GUIState state="ConfigureViews"/>\n</TrackMate>\n')


def read(path: Path) -> TrackGraph:
    """The spots and tracks that TrackMate shows, in pixels and slices if the file gives their size."""
    spots, ends, about = _parse(path)
    found = read_record(path)
    ids, visible = spots.pop("ID", np.empty(0)), spots.pop("VISIBILITY", None)
    columns = {name: spots.pop(feature, np.zeros(len(ids))) for name, feature in _STANDARD.items()}
    if not columns["z"].any() and len(found.get("settings", {}).get("shape") or ()) < 3:
        del columns["z"]
    tracks = _ours(columns, spots, found) if found else _theirs(columns, spots, about)
    shown = ~np.isin(ids, ends["hidden"]) & (True if visible is None else visible != 0)
    tracks = tracks.take(shown)
    return tracks.with_edges(EdgeTable.between(ids[shown], ends["shown"], tracks.columns["frame"]))


def _ours(columns: Columns, spots: Columns, found: record.Record) -> TrackGraph:
    """By the record, since Fiji saves the calibration of the image that it has, and leaves the spots."""
    calibration = Calibration.from_record(found["settings"])
    columns = _divided(columns, _sides(calibration))
    for name, (feature, dtype) in found.get("columns", {}).items():
        values = spots.get(feature, np.full(len(columns["x"]), np.nan))
        # A spot that was added in TrackMate has none of our features.
        columns[name] = values.astype(dtype) if np.isfinite(values).all() else values
    # Spots may have been moved or added.
    placed = with_stated(TrackGraph(columns), calibration).columns
    return record.restored(TrackGraph({name: placed[name] for name in columns}), found)


def _theirs(columns: Columns, spots: Columns, about: dict[str, Any]) -> TrackGraph:
    columns |= {"diameter": 2 * spots.pop("RADIUS", np.zeros(len(columns["x"])))}
    columns |= {"area": spots.pop("AREA")} if "AREA" in spots else {}
    calibration = Calibration(frame_interval=seconds(about.get("timeinterval"), about.get("timeunits")))
    if "POSITION_T" in spots and (tick := seconds(1, about.get("timeunits"))):
        calibration = calibration.with_times(columns["frame"], spots["POSITION_T"] * tick, "TrackMate")
    unit, width = microns(1, about.get("spatialunits")), float(about.get("pixelwidth", 0))
    if unit and not width:
        return in_microns(TrackGraph(columns | spots), calibration, unit)
    width = width or 1
    height, depth = (float(about.get(key, 0)) or width for key in ("pixelheight", "voxeldepth"))
    sides = {"z": depth, "y": height, "x": width, "diameter": width, "area": height * width}
    if unit:
        stated = Calibration.stated(
            "", height * unit, width * unit, None, depth * unit if "z" in columns else None
        )
        calibration = replace(stated, frame_interval=calibration.frame_interval, stamps=calibration.stamps)
    deep = "z" in columns and int(about.get("nslices", 1)) > 1
    names = ("nslices", "height", "width")[not deep :]
    shape = {"shape": [int(about[name]) for name in names]} if int(about.get("width", 0)) else {}
    return with_stated(TrackGraph(_divided(columns, sides) | spots, shape), calibration)


def _divided(columns: Columns, sides: dict[str, float]) -> Columns:
    return {n: v if sides.get(n, 1) == 1 else (v / sides[n]).round(9) for n, v in columns.items()}


def _sides(calibration: Calibration) -> dict[str, float]:
    """What each axis is multiplied by in the file."""
    return {axis: float(calibration.spacing.get(axis, calibration.pixel_size or 1)) for axis in "zyx"}


def read_record(path: Path) -> record.Record:
    """From the log, which TrackMate keeps, among lines of its own, when it saves the file again."""
    lines = (line[line.find("{") :] for line in _log(path).splitlines() if record.KEY in line)
    return next(filter(None, map(record.loads, lines)), {})


def was_changed(path: Path) -> bool:
    return not record.loads(_log(path))


def _log(path: Path) -> str:
    return next((element.text or "" for element in islice(elements(path), 1) if element.tag == "Log"), "")


def _standard_features(tracks: TrackGraph, calibration: Calibration) -> Columns:
    frame, sides = tracks.columns["frame"], _sides(calibration)
    times = calibration.seconds(frame)
    return {
        "FRAME": frame,
        "POSITION_X": tracks.columns["x"] * sides["x"],
        "POSITION_Y": tracks.columns["y"] * sides["y"],
        "POSITION_Z": depths(tracks) * sides["z"],
        "POSITION_T": frame.astype(float) if times is None else times,
        "RADIUS": diameters(tracks) * sides["x"] / 2,
        "QUALITY": scores(tracks),
        "VISIBILITY": np.ones(len(tracks), int),
    }


def _declarations(features: dict[str, np.ndarray]) -> Iterator[str]:
    kinds = {
        "Spot": {name: values.dtype.kind in "ui" for name, values in features.items()},
        "Edge": {"SPOT_SOURCE_ID": True, "SPOT_TARGET_ID": True},
        "Track": {"TRACK_ID": True, "TRACK_INDEX": True},
    }
    yield "<FeatureDeclarations>\n"
    for kind, is_whole in kinds.items():
        yield f"<{kind}Features>\n"
        for name, whole in is_whole.items():
            described = {"dimension": _DIMENSIONS.get(name, "NONE"), "isint": str(whole).lower()}
            yield f"<Feature {attributes(feature=name, name=name, shortname=name, **described)}/>\n"
        yield f"</{kind}Features>\n"
    yield "</FeatureDeclarations>\n"


def _spots(features: dict[str, np.ndarray]) -> Iterator[str]:
    frame = features["FRAME"]
    yield f'<AllSpots nspots="{len(frame)}">\n'
    rows = as_rows([np.arange(len(frame)), *features.values()], np.argsort(frame, kind="stable"))
    for number, spots in groupby(rows, key=lambda row: row[1]):
        yield f'<SpotsInFrame frame="{number}">\n'
        for row, *values in spots:
            known = (f'{name}="{v}"' for name, v in zip(features, values, strict=True) if math.isfinite(v))
            yield f'<Spot ID="{row}" name="ID{row}" {" ".join(known)}/>\n'
        yield "</SpotsInFrame>\n"
    yield "</AllSpots>\n"


def _tracks(graph: EdgeTable) -> Iterator[str]:
    ids, lineage = np.unique(graph.groups()[graph.source], return_inverse=True)
    yield "<AllTracks>\n"
    rows = as_rows([lineage, graph.source, graph.target], np.argsort(lineage, kind="stable"))
    for number, edges in groupby(rows, key=lambda row: row[0]):
        yield f'<Track name="Track_{number}" TRACK_ID="{number}" TRACK_INDEX="{number}">\n'
        yield from (f'<Edge SPOT_SOURCE_ID="{a}" SPOT_TARGET_ID="{b}"/>\n' for _, a, b in edges)
        yield "</Track>\n"
    yield "</AllTracks>\n<FilteredTracks>\n"
    yield from (f'<TrackID TRACK_ID="{number}"/>\n' for number in range(len(ids)))
    yield "</FilteredTracks>\n"


def _image(tracks: TrackGraph, calibration: Calibration) -> str:
    sides = _sides(calibration)
    source = tracks.settings.get("source")
    folder, name = os.path.split(os.path.abspath(source)) if source else ("", "")
    places = depths(tracks), tracks.columns["y"], tracks.columns["x"]
    extent = [math.ceil(np.nanmax(along, initial=0)) + 1 for along in places]
    stated = tracks.settings.get("shape") or []
    slices, height, width = extent[: 3 - len(stated)] + list(stated)
    return attributes(
        filename=name, folder=folder, width=width, height=height, nframes=max(tracks.frames.stop, 1),
        nslices=slices, pixelwidth=sides["x"], pixelheight=sides["y"], voxeldepth=sides["z"],
        timeinterval=calibration.frame_interval or 1,
    )  # fmt: skip


def _parse(path: Path) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], dict[str, Any]]:
    """The spots' features, the edges of shown and of hidden tracks, and the units and image's size."""
    features: dict[str, list[float]] = defaultdict(list)
    edges: dict[str, list[tuple[float, float]]] = defaultdict(list)
    about: dict[str, str] = {}
    shown, count, track = set(), 0, ""
    for element in elements(path, "start"):
        values = element.attrib
        if element.tag == "Spot":
            for name in values.keys() - {"name"}:
                features[name] += [*[math.nan] * (count - len(features[name])), float(values[name])]
            count += 1
        elif element.tag == "Track":
            track = values["TRACK_ID"]
        elif element.tag == "Edge":
            edges[track].append((float(values["SPOT_SOURCE_ID"]), float(values["SPOT_TARGET_ID"])))
        elif element.tag == "TrackID":
            shown.add(values["TRACK_ID"])
        elif element.tag in ("Model", "ImageData"):
            about |= values
    spots = {
        name: np.r_[features[name], np.full(count - len(features[name]), np.nan)] for name in sorted(features)
    }
    ends = {
        key: np.array([edge for name in names for edge in edges[name]]).reshape(-1, 2)
        for key, names in (("shown", shown), ("hidden", set(edges) - shown))
    }
    return spots, ends, about
