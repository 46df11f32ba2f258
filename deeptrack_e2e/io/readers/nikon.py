"""Nikon's ND2 files."""

from pathlib import Path

import numpy as np

from deeptrack_e2e.data.calibration import Calibration, microns, seconds, typical_step
from deeptrack_e2e.io.optional import require
from deeptrack_e2e.io.stack import Stack, parsing

_STAMPS = 50


class NikonStack(Stack):
    """Read through a file object: given a name, nd2 maps the file, and memory grows with what is read."""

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
        frame = self._file.read_frame(np.ravel_multi_index((0, *index[:-1]), (1, *self.sizes[:-1])))
        return np.array(frame[index[-1]] if self.sizes[-1] > 1 else frame)

    def _survey(self, name: str) -> None:
        sizes = dict(self._file.sizes)
        shape, colours, channels = (sizes.pop("Y"), sizes.pop("X")), sizes.pop("S", 1), sizes.pop("C", 1)
        axes = "".join(axis if axis in "TZP" else "?" for axis in sizes)
        super().__init__(name, axes + "C", [*sizes.values(), channels], shape, colours)
        if self._file.is_legacy:
            return
        described = self._file.metadata.channels or []
        self.channel_names = [channel.channel.name for channel in described]
        calibrated = described and all(described[0].volume.axesCalibrated[:2])
        width, height, _ = self._file.voxel_size() if calibrated else (None, None, None)
        self.calibration = Calibration.stated(
            "ND2 metadata", microns(height, "um"), microns(width, "um"), self._interval()
        )

    def _interval(self) -> float | None:
        """From the frames' time stamps, as the planned period is often 0."""
        if "T" not in self.axes:
            return None
        axis = self.axes.index("T")
        stride = int(np.prod(self.sizes[axis + 1 : -1]))
        frames = (self._file.frame_metadata(time * stride) for time in range(min(self.sizes[axis], _STAMPS)))
        return seconds(typical_step(frame.channels[0].time.relativeTimeMs for frame in frames), "ms")
