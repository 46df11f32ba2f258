"""What other programs call the columns of a table, and the units in those names."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from deeptrack_e2e.data.calibration import microns, seconds

# Without case, spaces and punctuation, likeliest first.
_AXIS = "# position# #m locationcenter# areashapecenter# centroid# #centroid pos# #pos #position"
_TIMES = "time t positiont timestamp elapsedtime"
_NAMES = {
    "frame": "frame frameidx frameindex framenumber t slice slicen imagenumber timeindex timepoint time",
    **{axis: _AXIS.replace("#", axis) for axis in "zyx"},
    "area": "area areashapearea",
    "diameter": "diameter",
    "uncertainty": "uncertainty uncertaintyxy xerr",
}
_UNIT = re.compile(
    r"[(\[]([^()\[\]]*)[)\]]$|(?<=.)[_/ ]((?:px|pixels?|[numμ]m|microns?)(?:\^?2)?|m?s|sec|seconds|min|h)$"
)
_NO_UNIT = ("", "-", "px", "pix", "pixel", "pixels", "frame", "frames")


@dataclass(frozen=True)
class Column:
    """A column's name, that name's letters and digits without the unit, and the unit, which may be ""."""

    name: str
    key: str
    unit: str

    @classmethod
    def of(cls, name: str, unit: str = "") -> Self:
        """`unit` is one that the table states elsewhere."""
        text, unit = (unicodedata.normalize("NFKC", each).strip().lower() for each in (name, unit))
        if found := _UNIT.search(text):
            text, unit = text[: found.start()], found[1] or found[2] or ""
        unit = unit.strip("()[] ")
        return cls(name, re.sub(r"[^a-z0-9]", "", text), "" if unit in _NO_UNIT else unit)

    @property
    def microns(self) -> float | None:
        """The length of the unit, or of its side if it is one of area."""
        return microns(1, re.sub(r"^sq\.? ?|\^?2$", "", self.unit))

    @property
    def seconds(self) -> float | None:
        return seconds(1, self.unit)


def recognised(names: Iterable[str], units: Mapping[str, str] | None = None) -> dict[str, Column]:
    """The columns that we have a use for, by our names, and "time" for one in a unit of time."""
    columns = [Column.of(name, (units or {}).get(name, "")) for name in names]
    timed = [column for column in columns if column.seconds and column.key in _TIMES.split()]
    found = {"time": min(timed, key=lambda column: column.name != "time_s")} if timed else {}
    for ours, known in _NAMES.items():
        matches = [c for key in known.split() for c in columns if c.key == key and c not in timed]
        if matches:
            # Our own name comes first, and pixels come before the same position in another unit.
            found[ours] = min(matches, key=lambda c: (c.name != ours, c.key != matches[0].key, bool(c.unit)))
    return found


def missing(found: Mapping[str, Column]) -> list[str]:
    """What a table of points needs, and lacks."""
    return [
        name for name in ("frame", "y", "x") if name not in found and (name != "frame" or "time" not in found)
    ]


def counts_from_one(found: Mapping[str, Column], names: Iterable[str]) -> bool:
    """Whether the frames are numbered by Fiji, CellProfiler, Imaris or ThunderSTORM."""
    frame, x, keys = found["frame"], found["x"], {Column.of(name).key for name in names}
    fiji = frame.name != "frame" and (bool(keys & {"xm", "slice", "ch"}) or " " in names)
    imaris = x.key == "positionx" and frame.key in ("time", "timeindex")
    storm = x.name.lower() == "x [nm]" or (x.name.endswith("]") and "intensity [photon]" in names)
    return (
        frame.key in ("slice", "slicen", "imagenumber") or (fiji and frame.key == "frame") or imaris or storm
    )
