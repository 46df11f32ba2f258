"""Bytes that spill into a temporary file, so that memory doesn't grow with the video."""

import weakref
from tempfile import SpooledTemporaryFile
from threading import Lock

_BYTES_IN_MEMORY = 16 * 2**20


class Store:
    """It is only ever added to, so its readers can share it. Safe across threads."""

    def __init__(self) -> None:
        self._file, self._lock = SpooledTemporaryFile(_BYTES_IN_MEMORY), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, content: bytes) -> tuple[int, int]:
        """Add bytes, and return their start and length."""
        with self._lock:
            return self._file.seek(0, 2), self._file.write(content)

    def read(self, start: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)
