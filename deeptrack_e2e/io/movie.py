"""MP4, AVI and other containers that FFmpeg reads."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from deeptrack_e2e.io.frames import Video, unreadable

# Seeking restarts at a key frame, so decoding on is cheaper for short hops.
_LONGEST_HOP = 250


class MovieVideo(Video):
    """Each stored frame exactly once, whatever the frame rate."""

    def __init__(self, path: Path):
        self._path = path
        try:
            with self._open() as container:
                stream = container.streams.video[0]
                self._times = _frame_times(container, stream)
                shape = stream.codec_context.height, stream.codec_context.width
        except PermissionError:
            raise
        except (av.FFmpegError, IndexError, EOFError) as error:
            raise unreadable(str(path), "a video", error) from error
        super().__init__(str(path), len(self._times), shape)
        self._container = self._open()
        self._frames: Iterator[av.VideoFrame] = self._container.decode(video=0)
        self._next = 0

    def close(self) -> None:
        self._container.close()

    def _open(self) -> av.container.InputContainer:
        # Absolute, so that FFmpeg never takes a name with a colon for an address.
        return av.open(str(self._path.absolute()), metadata_errors="ignore")

    def _read(self, index: int) -> np.ndarray:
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
        self._next = index + 1
        if frame.is_corrupt:
            raise EOFError("the frame can't be decoded")
        return frame.to_ndarray(format="gray16le" if frame.format.components[0].bits > 8 else "gray")


def _frame_times(container: av.container.InputContainer, stream: av.VideoStream) -> list[int | None]:
    """Each frame's timestamp, from the packets without decoding them. None where seeking is not exact."""
    packets = [(p.pts, p.dts, p.is_discard, p.is_corrupt) for p in container.demux(stream) if p.size]
    is_avi = container.format.name == "avi"
    # An AVI's header counts ticks, which include those of dropped frames.
    stored = (packets[-1][1] or 0) + 1 if is_avi and packets else len(packets)
    if not packets or stored < stream.frames or any(corrupt for *_, corrupt in packets):
        raise EOFError(f"it ends after {len(packets)} frames")
    times = [time for time, _, discarded, _ in packets if not discarded]
    known = sorted(time for time in times if time is not None)
    return [None] * len(times) if is_avi or len(known) < len(times) else [*known]
