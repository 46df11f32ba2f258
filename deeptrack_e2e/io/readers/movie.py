"""MP4, AVI and other containers that FFmpeg reads."""

import math
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.io.stack import Stack, check_size, parsing

# Seeking restarts at a key frame, so decoding on is cheaper for short hops.
_LONGEST_HOP = 250


class MovieStack(Stack):
    """Each stored frame exactly once, turned as a player shows it. Its rate may not be the camera's."""

    def __init__(self, path: Path):
        self._path = path
        with parsing(path, "a video"), self._open() as container:
            stream = container.streams.video[0]
            codec = stream.codec_context
            shape, pixels = (codec.height, codec.width), codec.format
            if pixels is None:
                raise EOFError("it has no frame that can be decoded")
            check_size(str(path), [stream.frames or 1], shape)
            self._times, ticks = _frame_times(container, stream)
            colours = 1 if pixels.name.startswith(("gray", "mono", "ya")) else 3
            rate = stream.guessed_rate or stream.average_rate
        with parsing(path, "a video"), self._open() as container:
            self._turn = _display_turn(next(container.decode(video=0)))
        super().__init__(str(path), "T", [len(self._times)], shape[::-1] if self._turn[0] else shape, colours)
        reason = f"a movie's {float(rate):.4g} fps may be only its playback's" if rate else ""
        # A container may count in finer ticks than the camera did.
        counts = np.divide(ticks, math.gcd(*np.diff(ticks).tolist()) or 1)
        self.calibration = Calibration(interval_source=reason).with_counts(counts)
        self._container = self._open()
        self._frames: Iterator[av.VideoFrame] = self._container.decode(video=0)
        self._next = 0
        self._last: av.VideoFrame

    def read(self, index: tuple[int, ...]) -> np.ndarray:
        if self.colours == 1:
            return self.read_grey(index)
        frame = self._decode(index[0])
        return self._turned(frame.to_ndarray(format="rgb48le" if _is_deep(frame) else "rgb24"))

    def read_grey(self, index: tuple[int, ...]) -> np.ndarray:
        frame = self._decode(index[0])
        return self._turned(frame.to_ndarray(format="gray16le" if _is_deep(frame) else "gray"))

    def close(self) -> None:
        self._container.close()

    def _turned(self, plane: np.ndarray) -> np.ndarray:
        swapped, down, right = self._turn
        return np.ascontiguousarray((plane.swapaxes(0, 1) if swapped else plane)[::down, ::right])

    def _open(self) -> av.container.InputContainer:
        # Absolute, so that FFmpeg never takes a name with a colon for an address.
        return av.open(str(self._path.absolute()))

    def _decode(self, index: int) -> av.VideoFrame:
        if index == self._next - 1:
            return self._last
        if index < self._next:
            self.close()
            self._container = self._open()
            self._frames, self._next = self._container.decode(video=0), 0
        time = self._times[index]
        if index - self._next > _LONGEST_HOP and time is not None:
            self._container.seek(time, stream=self._container.streams.video[0])
            self._frames = self._container.decode(video=0)
            frame = next(frame for frame in self._frames if frame.pts is None or frame.pts >= time)
        else:
            for _ in range(index + 1 - self._next):
                frame = next(self._frames)
        self._next, self._last = index + 1, frame
        if frame.is_corrupt:
            raise EOFError("the frame can't be decoded")
        return frame


def _is_deep(frame: av.VideoFrame) -> bool:
    return frame.format.components[0].bits > 8


def _display_turn(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Whether a player swaps the axes, and the directions in which it then takes rows and columns."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 1, 1
    # A stored (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    swapped = abs(b) > abs(a)
    down, right = (b, c) if swapped else (d, a)
    return swapped, -1 if down < 0 else 1, -1 if right < 0 else 1


def _frame_times(
    container: av.container.InputContainer, stream: av.VideoStream
) -> tuple[list[int | None], list[int]]:
    """Each frame's timestamp, None where seeking is not exact; and its time in ticks. Nothing is decoded."""
    packets = [(p.pts, p.dts, p.is_discard, p.is_corrupt) for p in container.demux(stream) if p.size]
    is_avi = container.format.name == "avi"
    # An AVI's header counts ticks, which include those of dropped frames.
    stored = (packets[-1][1] or 0) + 1 if is_avi and packets else len(packets)
    if not packets or stored < stream.frames or any(corrupt for *_, corrupt in packets):
        raise EOFError(f"it ends after {len(packets)} frames")
    times = [decoded if is_avi else shown for shown, decoded, discarded, _ in packets if not discarded]
    known = sorted(time for time in times if time is not None)
    if len(known) < len(times):
        return [None] * len(times), []
    return [None] * len(times) if is_avi else [*known], known
