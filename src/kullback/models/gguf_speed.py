"""Two slow habits of the gguf package, which would take most of the time to load a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np


@contextmanager
def quick_gguf() -> Iterator[None]:
    """Lend transformers stand-ins that give the same results, so any other caller may share them.

    transformers has one table of names built anew for every module. And the reader slices its file
    several times for each token of the vocabulary, which is far slower on a `memmap`.
    """
    import gguf

    class Reader(gguf.GGUFReader):
        def __setattr__(self, name: str, value: Any) -> None:
            super().__setattr__(name, np.asarray(value) if isinstance(value, np.memmap) else value)

    own = {name: getattr(gguf, name) for name in ("GGUFReader", "get_tensor_name_map")}
    vars(gguf).update(GGUFReader=Reader, get_tensor_name_map=cache(gguf.get_tensor_name_map))
    try:
        yield
    finally:
        vars(gguf).update(own)
