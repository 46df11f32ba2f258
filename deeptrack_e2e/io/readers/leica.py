"""Leica's LIF files."""

from contextlib import ExitStack
from math import prod
from pathlib import Path

import numpy as np

from deeptrack_e2e.data.calibration import Calibration, microns, seconds
from deeptrack_e2e.io.optional import require
from deeptrack_e2e.io.stack import Stack, parsing

_DIMENSIONS = {"1": "X", "2": "Y", "3": "Z", "4": "T"}


class LeicaStack(Stack):
    """One image of a project. Its time series, and each tile of one, are positions."""

    axes_are_certain = True

    def __init__(self, path: Path, position: int):
        liffile = require("liffile", "lif", f"reading {path}")
        with ExitStack() as on_failure, parsing(path, "a LIF file"):
            self._file = on_failure.enter_context(liffile.LifFile(path))
            images = [i for i in self._file.images if not i.is_flim and {"Y", "X"} <= i.sizes.keys()]
            series = [image for image in images if "T" in image.sizes] or images
            positions = [(image, tile) for image in series for tile in range(image.sizes.get("M", 1))]
            self._image, self._tile = positions[min(position, len(positions) - 1)]
            size = self._image.sizes
            self._outer = {axis: length for axis, length in size.items() if axis not in ("Y", "X", "S")}
            self._own = [axis for axis in self._outer if axis != "M"]
            axes = "".join(axis if axis in ("T", "Z", "C") else "?" for axis in self._own)
            sizes = [len(positions), *(size[axis] for axis in self._own)]
            super().__init__(str(path), "P" + axes, sizes, (size["Y"], size["X"]), size.get("S", 1))
            if self._image.memory_block.offset + self._image.nbytes > path.stat().st_size:
                raise EOFError("its last frames are missing")
            self._describe()
            on_failure.pop_all()

    def close(self) -> None:
        self._file.close()

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        return self._image.frame(**self._place(index))

    def stamp(self, index: tuple[int, ...]) -> float:
        stamps = self._image.timestamps
        number = np.ravel_multi_index(tuple(self._place(index).values()), tuple(self._outer.values()))
        return (stamps[number] - stamps[0]) / np.timedelta64(1, "s")

    def _place(self, index: tuple[int, ...]) -> dict[str, int]:
        place = dict(zip(self._own, index[1:], strict=True), M=self._tile)
        return {axis: place[axis] for axis in self._outer}

    def _describe(self) -> None:
        """A dimension's length runs from the first element to the last."""
        steps, source = {}, "LIF metadata"
        for stated in self._image.xml_element.iterfind("./Data/Image/ImageDescription/Dimensions/*"):
            if (count := int(stated.get("NumberOfElements"))) > 1:
                step = float(f"{abs(float(stated.get('Length'))) / (count - 1):.12g}")
                steps[_DIMENSIONS.get(stated.get("DimID"))] = step, stated.get("Unit")
        depth, height, width = (microns(*steps.get(axis, (None, None))) for axis in "ZYX")
        interval = seconds(*steps.get("T", (None, None)))
        self.calibration = Calibration.stated(source, height, width, interval, depth)
        self.channel_names = [str(name) for name in self._image.coords.get("C", ())]
        stamps = self._image.timestamps
        self.stamp_source = source if stamps is not None and len(stamps) == prod(self._outer.values()) else ""
