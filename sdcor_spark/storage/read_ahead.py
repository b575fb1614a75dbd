"""A remote file that is read in few large requests, however small its reader's steps are."""

import io

import pyarrow as pa

# A request costs about as long as this many more bytes do, so a smaller gap is not worth skipping.
_GAP = 1 << 20
_GROWTH = 4
_LARGEST_REQUEST = 16 << 20
_KEPT_BYTES = 128 << 20


class ReadAhead(io.RawIOBase):
    """A read that carries on from an earlier one fetches more than it. A read elsewhere fetches no more.

    So each column of a row group streams by itself, and columns that are not wanted are not fetched.
    """

    def __init__(self, file: pa.NativeFile) -> None:
        self._file, self._size, self._position = file, file.size(), 0
        self._windows: dict[int, bytes] = {}  # By their start, the least recently used first.

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        end, parts = self._size if size < 0 else min(self._position + size, self._size), []
        while (at := self._position) < end:
            held = (start for start, window in self._windows.items() if start <= at < start + len(window))
            start = next(held, at)
            self._windows[start] = window = self._windows.pop(start, None) or self._fetch(at, end - at)
            if not window:
                break
            parts.append(memoryview(window)[at - start : end - start])
            self._position += len(parts[-1])
        return b"".join(parts)

    def _fetch(self, at: int, size: int) -> bytes:
        for start, window in self._windows.items():
            if 0 <= at - start - len(window) <= _GAP:
                size = max(size, min(_GROWTH * len(window), _LARGEST_REQUEST))
        size = min([size, self._size - at, *(start - at for start in self._windows if start > at)])
        while self._windows and size + sum(map(len, self._windows.values())) > _KEPT_BYTES:
            del self._windows[next(iter(self._windows))]
        return self._file.read_at(size, at)

    def close(self) -> None:
        self._windows.clear()
        self._file.close()
        super().close()
