"""The XML of the ISBI 2012 particle tracking challenge, and TrackMate's short export, which is like it."""

import json
import zlib
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from deeptrack_e2e.data.calibration import Calibration, microns, seconds
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats import record
from deeptrack_e2e.io.formats.markup import DECLARATION, attributes, elements
from deeptrack_e2e.io.formats.table import as_rows, check_frames_from_zero, depths
from deeptrack_e2e.io.lengths import in_microns, with_stated

_CONTEST = "TrackContestISBI2012"
_TAIL = f"</{_CONTEST}>\n</root>\n".encode()


def write(tracks: TrackGraph, path: Path) -> None:
    """The format has no ids and no divisions, so ours are an attribute and a part of the record."""
    check_frames_from_zero(tracks, "ISBI XML")
    columns = [*(tracks.columns[name] for name in ("particle", "frame", "x", "y")), depths(tracks)]
    rows = as_rows(columns, np.lexsort((columns[1], columns[0])))
    about = record.with_lineage(tracks)
    with path.open("wb") as file:
        # The checksum is known last, and takes the place of one of the same width.
        file.write(_head(about, 0))
        checksum = 0
        for particle, points in groupby(rows, key=lambda row: row[0]):
            lines = "".join(f'<detection t="{t}" x="{x}" y="{y}" z="{z}"/>\n' for _, t, x, y, z in points)
            file.write(text := f'<particle id="{particle}">\n{lines}</particle>\n'.encode())
            checksum = zlib.crc32(text, checksum)
        file.write(_TAIL)
        file.seek(0)
        file.write(_head(about, zlib.crc32(_TAIL, checksum)))


def _head(about: record.Record, checksum: int) -> bytes:
    info = json.dumps(about | {"checksum": f"{checksum:08x}"})
    contest = attributes(SNR="NA", density="NA", scenario="NA", info=info)
    return f"{DECLARATION}<root>\n<{_CONTEST} {contest}>\n".encode()


def was_changed(path: Path) -> bool:
    """By the checksum of all but the three lines of the head."""
    written = read_record(path).get("checksum")
    return written is not None and int(written, 16) != zlib.crc32(path.read_bytes().split(b"\n", 3)[-1])


def read(path: Path) -> TrackGraph:
    rows, ids, tags, about = [], [], set(), {}
    for element in elements(path, "start"):
        tags.add(element.tag)
        if element.tag == "Tracks":
            about = dict(element.attrib)
        elif element.tag == "particle":
            ids.append(element.get("id", ""))
        elif element.tag == "detection":
            rows.append(
                (len(ids) - 1, *(float(element.attrib[name]) for name in "tyx"), float(element.get("z", 0)))
            )
    if not tags & {_CONTEST, "Tracks"}:
        raise InputError(f"{path} is XML, but neither TrackMate's nor the ISBI challenge's")
    numbered = len(set(ids)) == len(ids) and all(name.removeprefix("-").isdecimal() for name in ids)
    particles = np.array(ids, np.int64) if numbered else np.arange(1, len(ids) + 1)
    number, frame, y, x, z = np.array(rows).reshape(-1, 5).T
    columns = {"frame": frame, "particle": particles[number.astype(int)], "y": y, "x": x}
    tracks = TrackGraph(columns | ({"z": z} if z.any() else {})).take(np.argsort(frame, kind="stable"))
    timed = Calibration(frame_interval=seconds(about.get("frameInterval"), about.get("timeUnits")))
    unit = microns(1, about.get("spaceUnits"))
    tracks = in_microns(tracks, timed, unit) if unit else with_stated(tracks, timed)
    return record.restored(tracks, read_record(path))


def read_record(path: Path) -> record.Record:
    start = islice(elements(path, "start"), 2)
    return next((record.loads(element.get("info")) for element in start if element.tag == _CONTEST), {})
