"""Writing a report without harming what is already there."""

import os
from pathlib import Path


def check_writable(path: Path, *, overwrite: bool) -> None:
    """Raise now if `write` would, rather than after the work."""
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ValueError(f"cannot write {path}: name a file in an existing, writable folder")
    if path.exists() and not (overwrite and path.is_file()):
        raise ValueError(f"{path} exists; choose another name, or pass --overwrite")


def write(path: Path, content: str | bytes, *, overwrite: bool) -> None:
    """Write the whole of `content` or nothing."""
    check_writable(path, overwrite=overwrite)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
