"""Two slow habits of the gguf package, which would take most of the time to load a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np


@contextmanager
def quick_gguf() -> Iterator[None]:
    """Lend transformers stand-ins that give the same results, so any other caller may share them.

    transformers has one table of names built anew for every module. And the reader takes
    several views of a `memmap` for each token of the vocabulary, where one plain array serves.
    """
    import gguf

    ordered = cache(lambda dtype, order: np.dtype(dtype).newbyteorder(order))

    class Reader(gguf.GGUFReader):
        def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
            kind = ordered(dtype, override_order or self.byte_order)
            return np.ndarray(int(count), kind, self.data, offset)

    own = {name: getattr(gguf, name) for name in ("GGUFReader", "get_tensor_name_map")}
    vars(gguf).update(GGUFReader=Reader, get_tensor_name_map=cache(gguf.get_tensor_name_map))
    try:
        yield
    finally:
        vars(gguf).update(own)
