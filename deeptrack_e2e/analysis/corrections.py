"""The file of corrections: one step a line, in words."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from deeptrack_e2e.analysis.paths import track_order
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError

VERSION = 2  # which added `swap` and `confirm`
_NUMBER = r"(-?[0-9]{1,18})"
# For each verb: how it is written, and the pattern of what follows it. The page reads files by them too.
GRAMMAR = {
    "join": ("join ID ID", rf"{_NUMBER} {_NUMBER}"),
    "cut": ("cut ID at FRAME [as NEW_ID]", rf"{_NUMBER} at {_NUMBER}(?: as {_NUMBER})?"),
    "swap": ("swap ID ID at FRAME", rf"{_NUMBER} {_NUMBER} at {_NUMBER}"),
    "delete": ("delete ID [from FRAME] [to FRAME]", rf"{_NUMBER}(?: from {_NUMBER})?(?: to {_NUMBER})?"),
    "set-parent": ("set-parent ID to ID|none", rf"{_NUMBER} to (?:none|-1|{_NUMBER})"),
    "confirm": ("confirm ID at FRAME", rf"{_NUMBER} at {_NUMBER}"),
}


@dataclass(frozen=True)
class Step:
    """One correction. `numbers` are in the order of the line, with None for those left out."""

    verb: str
    numbers: tuple[int | None, ...]
    text: str
    where: str


@dataclass(frozen=True)
class Corrections:
    """Steps to take in order, and the `fingerprint` of the tracks that they are for, if it is stated."""

    steps: tuple[Step, ...]
    fingerprint: str | None
    source: str


def fingerprint(tracks: TrackGraph) -> str:
    """A checksum of which id is in which frame, since steps for other ids would wreck the tracks."""
    table = np.column_stack([tracks.columns["particle"], tracks.columns["frame"]])[track_order(tracks)]
    return f"{zlib.crc32(table.astype('<i8').tobytes()):08x}"


def read_corrections(path: Path) -> Corrections:
    """Read a file, and refuse any line that isn't a step, a header or a comment."""
    try:
        return parse_corrections(path.read_text("utf-8-sig"), str(path))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as plain text in UTF-8") from error


def parse_corrections(content: str, source: str = "the corrections") -> Corrections:
    """The steps in the text of a file."""
    steps, made_for = [], None
    for number, line in enumerate(content.split("\n"), 1):
        text, where = " ".join(line.partition("#")[0].lower().split()), f"{source}, line {number}"
        verb, _, rest = text.partition(" ")
        if verb == "version" and rest not in map(str, range(1, VERSION + 1)):
            raise InputError(f"{where}: this release reads up to version {VERSION}, not {rest!r}; upgrade it")
        if verb == "tracks":
            if made_for not in (None, rest):
                raise InputError(
                    f"{where}: the steps from here on are for other tracks; put them in a new file"
                )
            made_for = rest
        elif verb not in ("", "version"):
            steps.append(Step(verb, _numbers(verb, rest, where), text, where))
    if not steps:
        raise InputError(f"{source} has no steps; each is a line such as 'join 12 31'")
    return Corrections(tuple(steps), made_for, source)


def _numbers(verb: str, rest: str, where: str) -> tuple[int | None, ...]:
    if verb not in GRAMMAR:
        raise InputError(f"{where}: {verb[:40]!r} is not a step; use {', '.join(GRAMMAR)}")
    usage, pattern = GRAMMAR[verb]
    if not (match := re.fullmatch(pattern, rest)):
        raise InputError(f"{where}: write this step as '{usage}'; got {f'{verb} {rest}'[:60]!r}")
    return tuple(None if number is None else int(number) for number in match.groups())
