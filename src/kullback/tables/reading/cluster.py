"""Tables whose parts are folded by Dask's workers. Only summaries come back."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from kullback.arrays.lazy import merged
from kullback.extras import require
from kullback.tables.reading import files
from kullback.tables.reading.files import Reading
from kullback.tables.reading.sources import Source, as_one, is_dask_frame, open_source
from kullback.tables.summaries.summary import Mergeable

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class _Folded:
    summaries: list[Any]  # one, or none for a part without rows
    reading: Reading

    def merge(self, other: _Folded) -> _Folded:
        reading = replace(self.reading)
        reading.learn(other.reading)
        return _Folded(as_one(self.summaries + other.summaries), reading)


def _fold_part(source: Source, summarise: Any, part: Any) -> _Folded:
    local = replace(source, parts=[part], reading=replace(source.reading, notes=set()))
    return _Folded(local.summaries(summarise), local.reading)


@dataclass(frozen=True)
class ClusterSource(Source):
    scheduler: Any = None

    def summaries[Merged: Mergeable](self, summarise: Callable[[pa.Table], Merged]) -> list[Merged]:
        import dask

        settings = Source(self.name, [], self.read, self.reading, self.rewrites)
        fold = dask.delayed(partial(_fold_part, settings, summarise))
        folded = _computed([fold(part) for part in self.parts], self.scheduler)
        self.reading.learn(folded.reading)
        return folded.summaries


def _connected(address: str) -> Any:
    from distributed import Client
    from distributed.comm import resolve_address

    try:
        resolve_address(address)  # a client that is given a bad one hangs as it closes
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        example = "tcp://127.0.0.1:8786"
        raise ValueError(f"scheduler must be an address such as {example}: {error}") from None
    except OSError as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}: {error}") from None


def _computed(parts: list[Any], scheduler: Any) -> _Folded:
    if not isinstance(scheduler, str):
        return merged(parts, _Folded.merge, scheduler)
    from distributed import KilledWorker

    with _connected(scheduler) as client:
        try:
            return merged(parts, _Folded.merge, client)
        except KilledWorker as error:
            raise OSError(f"workers keep dying, perhaps for lack of memory: {error}") from None


def _read_file(root: Path, path: Path, reading: Reading) -> Iterable[pa.Table]:
    if not path.exists():
        raise FileNotFoundError(f"a worker cannot see {path}; all must have it at that path")
    return files.read(root, path, reading)


def open_anywhere(table: Any, role: str, reading: Reading, scheduler: Any) -> Source:
    """Workers read a Dask frame and, given a scheduler, files. Other tables are here already."""
    if scheduler is not None:
        require("dask", "distributed")
    source = open_source(table, role, reading)
    if scheduler is not None and isinstance(table, str | os.PathLike):
        parts = [path.absolute() for path in source.parts]
        source = replace(source, parts=parts, read=partial(_read_file, Path(table).absolute()))
    elif not is_dask_frame(table):
        return source
    return ClusterSource(**vars(source), scheduler=scheduler)
