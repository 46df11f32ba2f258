"""Nikon's ND2 files."""

from pathlib import Path

import numpy as np

from deeptrack_e2e.data.calibration import Calibration, microns
from deeptrack_e2e.io.optional import require
from deeptrack_e2e.io.stack import Stack, parsing


class NikonStack(Stack):
    """Read through a file object: given a name, nd2 maps the file, and memory grows with what is read."""

    axes_are_certain = True

    def __init__(self, path: Path):
        nd2 = require("nd2", "nd2", f"reading {path}")
        self._handle = path.open("rb")
        try:
            with parsing(path, "an ND2 file"):
                self._file = nd2.ND2File(self._handle)
                self._survey(str(path))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        self._handle.close()

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        frame = self._file.read_frame(self._number(index))
        # nd2 gives zeros for a frame that was never written, and no camera does.
        if not frame.any():
            raise EOFError("the frame is missing; leave it out with --frames")
        return np.array(frame[index[-1]] if self.sizes[-1] > 1 else frame)

    def stamp(self, index: tuple[int, ...]) -> float:
        try:
            return self._file.frame_metadata(self._number(index)).channels[0].time.relativeTimeMs / 1000
        except IndexError:
            return np.nan

    def _number(self, index: tuple[int, ...]) -> int:
        return int(np.ravel_multi_index((0, *index[:-1]), (1, *self.sizes[:-1])))

    def _survey(self, name: str) -> None:
        sizes = dict(self._file.sizes)
        shape, colours, channels = (sizes.pop("Y"), sizes.pop("X")), sizes.pop("S", 1), sizes.pop("C", 1)
        axes = "".join(axis if axis in "TZP" else "?" for axis in sizes)
        super().__init__(name, axes + "C", [*sizes.values(), channels], shape, colours)
        if self._file.is_legacy:
            return
        described = self._file.metadata.channels or []
        self.channel_names = [channel.channel.name for channel in described]
        calibrated = described[0].volume.axesCalibrated if described else (False,) * 3
        sides = zip(self._file.voxel_size(), calibrated, strict=True)
        width, height, depth = (microns(side, "um") if known else None for side, known in sides)
        self.stamp_source = "ND2 metadata"
        self.calibration = Calibration.stated(self.stamp_source, height, width, None, depth)
