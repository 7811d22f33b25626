"""Arrays in .npy and .safetensors files, mapped into memory rather than read."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

_LONGEST_HEADER = 100_000_000  # the format's own limit
_SAFETENSORS_TYPES: dict[str, Any] = {
    "BOOL": bool,
    "BF16": ml_dtypes.bfloat16,
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"{sign}{8 * size}": f"<{sign.lower()}{size}" for sign in "IU" for size in (1, 2, 4, 8)},
}


def open_array(location: str) -> np.memmap[Any, Any]:
    """The array at `FILE.npy`, `FILE.safetensors` or `FILE.safetensors:NAME`."""
    path, name = Path(location), None
    if (end := location.lower().find(".safetensors:")) >= 0 and not path.exists():
        end += len(".safetensors")
        path, name = Path(location[:end]), location[end + 1 :]
    if path.suffix.lower() not in (".npy", ".safetensors"):
        raise ValueError(f"{path} must be .npy or .safetensors, which can be mapped; .npz cannot")
    if not path.is_file() or not path.stat().st_size:
        raise ValueError(f"{path} is {'empty' if path.is_file() else 'not a file'}")
    try:
        if path.suffix.lower() == ".npy":
            return np.lib.format.open_memmap(path, mode="r")  # which refuses pickles
        return _open_tensor(path, name)
    except (ValueError, EOFError) as error:
        reason = "it is cut short" if "greater than file size" in str(error) else error
        raise ValueError(f"cannot read {path}: {reason}") from None


def _open_tensor(path: Path, name: str | None) -> np.memmap[Any, Any]:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = file.read(length) if length <= _LONGEST_HEADER else b""
    try:
        tensors = {
            key: (entry["dtype"], tuple(map(int, entry["shape"])), int(entry["data_offsets"][0]))
            for key, entry in json.loads(header).items()
            if key != "__metadata__"
        }
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise ValueError("it has no whole safetensors header") from None
    if name is None and len(tensors) == 1:
        (name,) = tensors
    if name not in tensors:
        names = ", ".join(list(tensors)[:20]) or "none"
        absent = "" if name is None else f"it has no {name!r}; "
        raise ValueError(f"{absent}name one of its tensors, as in {path.name}:NAME; it has {names}")
    dtype, shape, start = tensors[name]
    if dtype not in _SAFETENSORS_TYPES:
        raise ValueError(f"{name} holds {dtype}, not integers or floats of 16 bits or more")
    return np.memmap(path, _SAFETENSORS_TYPES[dtype], "r", 8 + length + start, shape)
