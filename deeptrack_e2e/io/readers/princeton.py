"""Princeton Instruments' SPE files, as WinView and LightField write them."""

from itertools import accumulate
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from deeptrack_e2e.io.optional import require
from deeptrack_e2e.io.stack import Stack, parsing

_HEADER_BYTES = 4100


class PrincetonStack(Stack):
    """One region of the sensor. Regions are positions.

    imageio reads the header and the footer. It doesn't know that in version 3 other regions and time stamps
    lie between the frames, so those are found from the footer.
    """

    def __init__(self, path: Path, position: int):
        imageio = require("imageio.v3", "spe", f"reading {path}")
        self._path = path
        with parsing(path, "an SPE file"):
            with imageio.imopen(path, "r", plugin="SPE", check_filesize=False) as file:
                stated, footer = file.properties(), file.metadata(sdt_control=False).get("__xml")
            (count, *self._region), self._dtype = stated.shape, stated.dtype
            self._start, self._stride = 0, int(np.prod(self._region)) * self._dtype.itemsize
            regions = 1 if footer is None else self._read_footer(ElementTree.fromstring(footer), position)
            super().__init__(str(path), "PT", [regions, count], self._region)
            if _HEADER_BYTES + count * self._stride > path.stat().st_size:
                raise EOFError("its last frames are missing")

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        return self._values(index[1], self._start, self._dtype, int(np.prod(self.shape))).reshape(self.shape)

    def stamp(self, index: tuple[int, ...]) -> float:
        return self._values(index[1], self._stamp_start, np.dtype("<i8"), 1)[0] / self._ticks_a_second

    def _values(self, frame: int, start: int, dtype: np.dtype, count: int) -> np.ndarray:
        return np.fromfile(self._path, dtype, count, offset=_HEADER_BYTES + frame * self._stride + start)

    def _read_footer(self, footer: ElementTree.Element, position: int) -> int:
        frame = footer.findall("{*}DataFormat/{*}DataBlock")[0]
        regions = frame.findall("{*}DataBlock")
        chosen = min(position, len(regions) - 1)
        starts = [0, *accumulate(int(region.attrib["stride"]) for region in regions)]
        self._start, self._stride = starts[chosen], int(frame.attrib["stride"])
        self._region = [int(regions[chosen].attrib[side]) for side in ("height", "width")]
        # What is noted of a frame follows its regions, and starts with the time stamps.
        for noted in footer.findall("{*}MetaFormat/{*}MetaBlock/*")[:1]:
            if noted.tag.endswith("TimeStamp"):
                self._stamp_start, self._ticks_a_second = starts[-1], int(noted.attrib["resolution"])
                self.stamp_source = "SPE metadata"
        return len(regions)
