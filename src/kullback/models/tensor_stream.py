"""A safetensors file whose largest tensor is written a few rows at a time, and can be resumed.

The safetensors library writes only tensors that are whole in memory. The layout is the format's
own: the header's length, a JSON header, then each tensor's bytes. The growing tensor comes next
to last, and a CRC-32 of all that precedes it comes last.
"""

import json
import os
import shutil
import struct
import zlib
from pathlib import Path
from typing import BinaryIO

import torch

_CODES = {
    torch.float64: "F64",
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.int64: "I64",
    torch.int32: "I32",
    torch.uint32: "U32",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}
_CRC = struct.Struct("<I")


class TensorStream:
    """Writes `PATH.partial`, which becomes `PATH` once the last of `tensors` has all its rows.

    That last tensor only gives the shape and dtype, and is best made on the meta device.
    A `durable` stream syncs each write, so that a power cut can damage only the last.
    """

    def __init__(
        self, path: Path, tensors: dict[str, torch.Tensor], metadata: dict[str, str], durable: bool
    ):
        self.path, self.partial, self.durable = path, partial_path(path), durable
        self.header = _header(tensors, metadata)
        *self.fixed, growing = tensors.values()
        self.rows_start = len(self.header) + sum(tensor.nbytes for tensor in self.fixed)
        self.row_bytes = growing[0].nbytes
        self.size = self.rows_start + growing.nbytes + _CRC.size

    def owns(self, path: Path) -> bool:
        """Whether the file at `path` begins as this one would."""
        with path.open("rb") as file:
            start = file.read(len(self.header))
        return start == self.header or (path == self.partial and self.header.startswith(start))

    def rows_written(self) -> int:
        return max(0, self._bytes_written() - self.rows_start) // self.row_bytes

    def fits_on_disk(self) -> bool:
        return self.size - self._bytes_written() <= shutil.disk_usage(self.path.parent).free

    def _bytes_written(self) -> int:
        return self.partial.stat().st_size if self.partial.exists() else 0

    def start_at(self, row: int) -> None:
        """Keep the rows before `row`, and drop the rest."""
        if row:
            os.truncate(self.partial, self.rows_start + row * self.row_bytes)
            return
        self.partial.write_bytes(self.header)
        for tensor in self.fixed:
            self.append(tensor)

    def append(self, tensor: torch.Tensor) -> None:
        self._write(raw_bytes(tensor))

    def finish(self) -> None:
        with self.partial.open("rb") as file:
            crc = _crc(file, self._bytes_written())
        self._write(_CRC.pack(crc))
        self.partial.replace(self.path)

    def _write(self, data: bytes | memoryview) -> None:
        with self.partial.open("ab") as file:
            file.write(data)
            file.flush()
            if self.durable:
                os.fsync(file.fileno())


def raw_bytes(tensor: torch.Tensor) -> memoryview:
    return tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data


def partial_path(path: Path) -> Path:
    return path.with_name(path.name + ".partial")


def is_intact(path: Path) -> bool:
    with path.open("rb") as file:
        return _CRC.pack(_crc(file, path.stat().st_size - _CRC.size)) == file.read()


def _crc(file: BinaryIO, length: int) -> int:
    crc, block = 0, 1 << 20
    for start in range(0, length, block):
        crc = zlib.crc32(file.read(min(block, length - start)), crc)
    return crc


def _header(tensors: dict[str, torch.Tensor], metadata: dict[str, str]) -> bytes:
    entries: dict[str, object] = {"__metadata__": metadata}
    offset = 0
    for name, tensor in {**tensors, "crc32": torch.empty(1, dtype=torch.uint32)}.items():
        span = [offset, offset := offset + tensor.nbytes]
        entries[name] = {"dtype": _CODES[tensor.dtype], "shape": tensor.shape, "data_offsets": span}
    text = json.dumps(entries).encode()
    text += b" " * (-(8 + len(text)) % 64)  # a matrix product rounds by its operands' alignment
    return struct.pack("<Q", len(text)) + text
