"""What the metadata of ImageJ, of Micro-Manager and of our own masks says of a TIFF."""

import json
from dataclasses import replace
from math import nan, prod
from pathlib import Path
from typing import Any

import tifffile

from deeptrack_e2e.data.calibration import Calibration, microns, seconds

MICRO_MANAGER = "Micro-Manager metadata"
# Programs write a screen's or a printer's resolution, up to 1200 dpi, where they know of none.
_LARGEST_PLAUSIBLE_PIXEL = 20.0
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}


def claimed_sizes(file: tifffile.TiffFile) -> list[int]:
    """The numbers of planes that ImageJ's header claims, before tifffile sets aside room for them."""
    return [max(1, int((file.imagej_metadata or {}).get(key, 1))) for key in ("frames", "slices", "channels")]


def stated_calibration(file: tifffile.TiffFile) -> Calibration:
    """The calibration of a file without OME's metadata."""
    if file.is_mmstack or file.pages.first.is_micromanager:
        return _from_micro_manager(summary(file) | acquired(file.pages.first))
    if file.imagej_metadata:
        return _from_imagej(file).completed(_from_micro_manager(_info(file)))
    unit = _RESOLUTION_UNITS.get(file.pages.first.tags.valueof("ResolutionUnit"))
    sides = _resolution(file, unit, unit, doubtful=unit in ("inch", "cm"))
    return Calibration.stated("the TIFF's resolution", *sides, None)


def summary(file: tifffile.TiffFile) -> dict[str, Any]:
    """What Micro-Manager noted of a whole stack."""
    return (file.micromanager_metadata or {})["Summary"] if file.is_mmstack else {}


def stack_files(file: tifffile.TiffFile, path: Path) -> list[str]:
    """The names of all the files of Micro-Manager's stack, which tifffile reads with any one of them."""
    prefix, mark, _ = path.name.partition("_MMStack")
    if not (mark and file.is_mmstack):
        return []
    return [other.name for other in path.parent.glob("*.tif") if other.name.startswith(prefix + mark)]


def acquired(page: tifffile.TiffPage) -> dict[str, Any]:
    """What Micro-Manager noted of a plane: in a tag in its stacks, and as ImageJ's info in single images."""
    noted = page.tags.valueof("MicroManagerMetadata")
    return noted if isinstance(noted, dict) else _info(page.parent) if page.index == 0 else {}


def elapsed(page: tifffile.TiffPage) -> float:
    """The seconds into Micro-Manager's acquisition at which a plane was taken, or NaN."""
    milliseconds = acquired(page).get("ElapsedTime-ms")
    return nan if milliseconds is None else float(milliseconds) / 1000


def excerpt(file: tifffile.TiffFile, length: int) -> tuple[range, Calibration] | None:
    """The frame numbers and calibration of masks that we saved, unless frames were since added or deleted."""
    settings = _our_record(file)
    numbers = range(*settings.get("frames", [0]))
    if len(numbers) * saved_depth(file) != length:
        return None
    recorded = Calibration.from_record(settings)
    if not file.imagej_metadata:
        return numbers, recorded
    # The user may have corrected the calibration in ImageJ.
    stated = _from_imagej(file)
    interval = stated.frame_interval and float(f"{stated.frame_interval / numbers.step:.15g}")
    return numbers, replace(stated, frame_interval=interval, stamps=recorded.stamps)


def saved_depth(file: tifffile.TiffFile) -> int:
    """The slices in each frame of masks that we saved, or 1."""
    return prod((_our_record(file).get("shape") or [])[:-2])


def _our_record(file: tifffile.TiffFile) -> dict[str, Any]:
    info = _info(file)
    return info.get("settings", {}) if "deeptrack-e2e" in info else {}


def _info(file: tifffile.TiffFile) -> dict[str, Any]:
    try:
        if file.imagej_metadata:
            info = json.loads(file.imagej_metadata["Info"])
        else:
            info = json.loads(json.loads(file.pages.first.shaped_description or "{}")["Info"])
    except KeyError, TypeError, ValueError:
        return {}
    return info if isinstance(info, dict) else {}


def _from_micro_manager(noted: dict[str, Any]) -> Calibration:
    size = microns(noted.get("PixelSizeUm") or noted.get("PixelSize_um"), "um")
    depth = microns(str(noted.get("z-step_um")).removeprefix("-"), "um")
    return Calibration.stated(MICRO_MANAGER, size, size, seconds(noted.get("Interval_ms"), "ms"), depth)


def _from_imagej(file: tifffile.TiffFile) -> Calibration:
    """ImageJ's `fps` is only the speed of its player."""
    metadata = file.imagej_metadata or {}
    unit = metadata.get("unit")
    sides = _resolution(file, metadata.get("yunit", unit), unit, doubtful=str(unit).startswith("in"))
    interval = seconds(metadata.get("finterval"), metadata.get("tunit", "s"))
    depth = microns(metadata.get("spacing"), metadata.get("zunit", unit))
    return Calibration.stated("ImageJ metadata", *sides, interval, depth)


def _resolution(
    file: tifffile.TiffFile, y_unit: str | None, x_unit: str | None, doubtful: bool
) -> tuple[float | None, float | None]:
    fractions = (file.pages.first.tags.valueof(f"{axis}Resolution") or (0, 0) for axis in "YX")
    sides = zip(fractions, (y_unit, x_unit), strict=True)
    height, width = (microns(units / pixels, unit) if pixels else None for (pixels, units), unit in sides)
    return (None, None) if doubtful and (width or 0) > _LARGEST_PLAUSIBLE_PIXEL else (height, width)
