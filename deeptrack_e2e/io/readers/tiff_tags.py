"""What a TIFF's metadata says of its size, calibration and channels."""

from math import prod
from xml.etree import ElementTree

import tifffile

from deeptrack_e2e.data.calibration import Calibration, microns, seconds, typical_step

# Programs write a screen's or a printer's resolution, up to 1200 dpi, where they know of none.
_LARGEST_PLAUSIBLE_PIXEL = 20.0
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}


def claimed_sizes(file: tifffile.TiffFile) -> list[int]:
    """The numbers of planes that the header claims, before tifffile sets aside room for them."""
    if images := _ome_pixels(file):
        return [prod(int(pixels.get(f"Size{axis}", 1)) for axis in "TZC") for pixels in images]
    return [max(1, int((file.imagej_metadata or {}).get(key, 1))) for key in ("frames", "slices", "channels")]


def described(file: tifffile.TiffFile, series: int) -> tuple[Calibration, list[str]]:
    """The calibration and the channels' names of a series."""
    images = _ome_pixels(file)
    if series < len(images):
        names = [channel.get("Name", "") for channel in images[series].iterfind("{*}Channel")]
        return _from_ome(images[series]), names if all(names) else []
    if file.imagej_metadata:
        return _from_imagej(file), []
    unit = _RESOLUTION_UNITS.get(file.pages.first.tags.valueof("ResolutionUnit"))
    return Calibration.stated(
        "the TIFF's resolution", *_resolution(file, unit, unit in ("inch", "cm")), None
    ), []


def _ome_pixels(file: tifffile.TiffFile) -> list[ElementTree.Element]:
    try:
        return (
            ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")
            if file.ome_metadata
            else []
        )
    except ElementTree.ParseError:  # tifffile then reads the pages without it.
        return []


def _from_ome(pixels: ElementTree.Element) -> Calibration:
    """OME's schema makes µm and seconds the default units. Time stamps outrank the planned interval."""
    height, width = (
        microns(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "YX"
    )
    planes = [
        plane for plane in pixels.iterfind("{*}Plane")
        if plane.get("DeltaT") and plane.get("TheZ", "0") == plane.get("TheC", "0") == "0"
    ]  # fmt: skip
    step = typical_step(sorted(float(plane.attrib["DeltaT"]) for plane in planes))
    measured = seconds(step, planes[0].get("DeltaTUnit", "s")) if planes else None
    planned = seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    return Calibration.stated("OME metadata", height, width, measured or planned)


def _from_imagej(file: tifffile.TiffFile) -> Calibration:
    """ImageJ's `fps` is only the speed of its player."""
    metadata = file.imagej_metadata or {}
    unit = metadata.get("unit")
    interval = seconds(metadata.get("finterval"), metadata.get("tunit", "s"))
    return Calibration.stated(
        "ImageJ metadata", *_resolution(file, unit, str(unit).startswith("in")), interval
    )


def _resolution(
    file: tifffile.TiffFile, unit: str | None, doubtful: bool
) -> tuple[float | None, float | None]:
    fractions = (file.pages.first.tags.valueof(f"{axis}Resolution") or (0, 0) for axis in "YX")
    height, width = (microns(units / pixels, unit) if pixels else None for pixels, units in fractions)
    return (None, None) if doubtful and (width or 0) > _LARGEST_PLAUSIBLE_PIXEL else (height, width)
