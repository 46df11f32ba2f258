"""OME's XML: the positions that it describes, their files, calibration and time stamps."""

from dataclasses import dataclass
from functools import cached_property
from math import nan, prod
from pathlib import Path
from xml.etree import ElementTree

import tifffile

from deeptrack_e2e.data.calibration import Calibration, microns, seconds
from deeptrack_e2e.errors import InputError

SOURCE = "OME metadata"


@dataclass(frozen=True)
class OmeImage:
    """One position of an OME-TIFF, which may lie in several files and be described in yet another.

    Attributes:
        root: The description, without the other positions.
        files: The names of the files of every position.
        is_as_stored: Whether the file that was opened has this very description.
    """

    root: ElementTree.Element
    pixels: ElementTree.Element
    positions: int
    files: frozenset[str]
    is_as_stored: bool

    @property
    def planes(self) -> int:
        """How many the description claims."""
        return prod(int(self.pixels.get(f"Size{axis}", 1)) for axis in "TZC")

    @property
    def channel_names(self) -> list[str]:
        names = [channel.get("Name", "") for channel in self.pixels.iterfind("{*}Channel")]
        return names if all(names) else []

    @property
    def calibration(self) -> Calibration:
        """OME's schema makes µm and seconds the default units."""
        stated = self.pixels.get
        depth, height, width = (
            microns(stated(f"PhysicalSize{axis}"), stated(f"PhysicalSize{axis}Unit", "µm")) for axis in "ZYX"
        )
        planned = seconds(stated("TimeIncrement"), stated("TimeIncrementUnit", "s"))
        return Calibration.stated(SOURCE, height, width, planned, depth)

    @cached_property
    def stamps(self) -> dict[tuple[int, ...], float]:
        """The seconds at each (time, depth, channel) that has a stamp, and at the first of each (time,)."""
        found: dict[tuple[int, ...], float] = {}
        for plane in self.pixels.iterfind("{*}Plane[@DeltaT]"):
            place = tuple(int(plane.get(f"The{axis}", 0)) for axis in "TZC")
            found[place] = float(plane.get("DeltaT") or nan) * (
                seconds(1, plane.get("DeltaTUnit", "s")) or nan
            )
            found.setdefault(place[:1], found[place])
        return found


def described_image(file: tifffile.TiffFile, path: Path, position: int) -> OmeImage | None:
    """What OME's XML says of a position, if the file has any that can be read."""
    try:
        own = ElementTree.fromstring(file.ome_metadata or "")
    except ElementTree.ParseError:  # tifffile then reads the pages without it.
        return None
    pointer = own.find("{*}BinaryOnly")
    root = own if pointer is None else _companion(path, pointer.get("MetadataFile", ""))
    root.attrib = own.attrib
    images = {pixels: image for image in root.findall("{*}Image") for pixels in image.findall("{*}Pixels")}
    stored = [pixels for pixels in images if pixels.find("{*}TiffData") is not None] or [*images][:1]
    if not stored:
        return None
    # Other images are thumbnails and previews.
    positions = [p for p in stored if _shape(p) == _shape(stored[0]) or int(p.get("SizeT", 1)) > 1]
    chosen, files = positions[min(position, len(positions) - 1)], frozenset(_file_names(root))
    _check_files(chosen, path, root.get("UUID"))
    root[:] = [child for child in root if child is images[chosen] or not child.tag.endswith("Image")]
    return OmeImage(root, chosen, len(positions), files, pointer is None and len(images) == 1)


def first_file(companion: Path) -> Path:
    """A TIFF of the set that a `.companion.ome` describes."""
    names = _file_names(ElementTree.parse(companion).getroot())
    if (name := next((name for name in names if (companion.parent / name).is_file()), None)) is None:
        raise InputError(f"{companion} has none of its TIFF files beside it")
    return companion.parent / name


def _check_files(pixels: ElementTree.Element, path: Path, own: str | None) -> None:
    """Refuse a position that can't be read whole. A file that was renamed is known by its UUID."""
    for part in pixels.iterfind("{*}TiffData/{*}UUID[@FileName]"):
        name = part.attrib["FileName"]
        if (part.text or "").strip() != own and not (path.parent / name).is_file():
            raise InputError(f"{path} has some of its frames in {name}, which is missing")


def _companion(path: Path, name: str) -> ElementTree.Element:
    companion = path.parent / name
    if not companion.is_file():
        raise InputError(f"{path} is one part of the set that {name} describes, which is missing")
    if companion.suffix.lower() in (".ome", ".xml"):
        return ElementTree.parse(companion).getroot()
    with tifffile.TiffFile(companion) as file:
        return ElementTree.fromstring(file.ome_metadata or "")


def _file_names(root: ElementTree.Element) -> list[str]:
    return [part.attrib["FileName"] for part in root.iterfind(".//{*}TiffData/{*}UUID[@FileName]")]


def _shape(pixels: ElementTree.Element) -> tuple[str | None, str | None]:
    return pixels.get("SizeY"), pixels.get("SizeX")
