"""A temporary file for what must be read more than once and is too large to hold."""

from __future__ import annotations

import io
import tempfile
import threading
import weakref
from typing import Any, NamedTuple

import numpy as np

from targetif.errors import FileError
from targetif.runtime.column import Array


class Extent(NamedTuple):
    start: int
    size: int


class Spill:
    """The file has no name, so nothing is left of it after a kill. Threads may share it."""

    def __init__(self) -> None:
        self.size = 0
        self._lock = threading.Lock()
        try:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        except OSError as error:
            raise _no_room(error) from None
        weakref.finalize(self, self._file.close)

    def append(self, content: Any) -> Extent:
        rest = memoryview(content).cast("B")
        with self._lock:
            extent = Extent(self._file.seek(self.size), len(rest))
            try:
                while rest:
                    rest = rest[self._file.write(rest) :]
            except OSError as error:
                raise _no_room(error) from None
            self.size += extent.size
        return extent

    def read_into(self, start: int, buffer: Any) -> int:
        with self._lock:
            self._file.seek(start)
            return self._file.readinto(buffer)

    def read(self, extent: Extent) -> Array:
        content, done = np.empty(extent.size, np.uint8), 0
        while done < extent.size:
            done += self.read_into(extent.start + done, content[done:])
        return content

    def open(self) -> io.BufferedReader:
        """A stream with a position of its own."""
        return io.BufferedReader(_Cursor(self))


class _Cursor(io.RawIOBase):
    def __init__(self, spill: Spill) -> None:
        self._spill, self._position = spill, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._spill.size)[whence]
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        size = self._spill.read_into(self._position, buffer)
        self._position += size
        return size


def _no_room(error: OSError) -> FileError:
    return FileError(
        f"Cannot write a temporary file in {tempfile.tempdir or 'any folder'}: {error.strerror or error}. "
        "Set TMPDIR to a folder with room for the table."
    )
