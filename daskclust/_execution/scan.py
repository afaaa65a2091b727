"""Passes over a source: the dataset that the driver reduces statistics on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from .._core import archive
from .._core.block import Block
from .._core.checksum import checksum
from .._core.errors import DataError
from .._core.passes import Counted, Identity, Pass
from .._core.progress import Advance
from .._core.screening import Census, Screening, check_weights
from .._io.snapshot import Snapshot, verify_by_listing
from .._io.source import Source, regions
from .._kernels.jit import Array
from .joint_graph import JointGraph
from .per_row import as_per_row, is_dask_frame
from .reader import WEIGHT, Part, Reader
from .scheduler import Scheduler

T = TypeVar("T")


class Scan:
    """Reads a source, with weights and other values beside its rows. Use it as a context manager.

    `weights` and each of `extras` is an array, a lazy array, or the name of a column that the source carries.
    With `keep`, decoded blocks stay in memory between passes if they fit, until the context ends.
    """

    def __init__(
        self,
        source: Source,
        zero_is_missing: bool = False,
        weights: Any = None,
        extras: dict[str, Any] | None = None,
        keep: bool = False,
    ) -> None:
        self.source = source
        self.screening = Screening(source.features.names, zero_is_missing)
        self._weight, self._keep = weights if isinstance(weights, str) else WEIGHT, keep
        metadata = {}
        for name, values in ({WEIGHT: weights} | (extras or {})).items():
            name, values = (values, source.values_beside(values)) if isinstance(values, str) else (name, values)
            metadata[name] = values
        self._row_metadata = {
            name: as_per_row(source.in_row_order(values, self._called(name)), self._called(name))
            for name, values in metadata.items()
            if values is not None
        }
        if is_dask_frame(source.collection) and any(map(is_dask_frame, self._row_metadata.values())):
            self.source = source = replace(source, chunks=None)  # Together they may be partitioned otherwise.
        if isinstance(given := self._row_metadata.get(self._weight), np.ndarray):
            if given.dtype.kind not in "biufO":
                raise DataError(f"sample_weight must be numbers, not {given.dtype}.")
            flat = given.astype(np.float64, copy=False).ravel()
            check_weights(Block(flat[:, None], range(len(flat)), flat), among=~np.isnan(flat))
        is_metadata_in_memory = all(isinstance(values, np.ndarray) for values in self._row_metadata.values())
        self.scheduler = Scheduler(source.residence == "memory" and is_metadata_in_memory)
        self.joint = JointGraph(
            source.collection, {self._called(name): values for name, values in self._row_metadata.items()}
        )
        self._plan: tuple[dict[Any, Any], list[Part]] | None = None
        self._kept: list[Any] | None = None
        self._exit = ExitStack()
        if source.chunks is not None:
            self._parts()  # Refuses values of the wrong length now.

    def _called(self, name: str) -> str:
        return "sample_weight" if name == self._weight else name

    def __enter__(self) -> "Scan":
        with ExitStack() as stack:
            stack.enter_context(self.scheduler.running())
            self.scheduler.check(self.source.probe_paths())
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        kept, self._kept = self._kept, None
        for future in kept or () if self.scheduler.client else ():
            future.release()  # A traceback would keep them alive, and with them the workers' memory and tasks.
        self._exit.__exit__(*error)

    @cached_property
    def identity(self) -> Identity:
        source = self.source.identity()
        metadata = {
            name: checksum(values) if isinstance(values, np.ndarray) else None
            for name, values in self._row_metadata.items()
        }
        digest = archive.digest([source, self.source.features.names, self._weight, metadata])
        return Identity(digest, is_proof=source is not None and None not in metadata.values())

    @property
    def is_repeatable(self) -> bool:
        """Whether every read should give the same rows in the same order. A Dask collection's may be shuffled."""
        return self.source.collection is None

    def _listed_after_a_pass(self) -> list[Snapshot]:
        """Tasks check the files that they read. But on a network, listing a small folder takes far fewer requests."""
        decoder = self.source.decoder
        snapshots = (
            [each for part in self._parts()[1] for each in decoder.snapshots(part.payload)] if decoder.remote else []
        )
        return snapshots if all(each.is_quick_to_list for each in snapshots) else []

    @contextmanager
    def _verified(self, snapshots: Sequence[Snapshot] = ()) -> Iterator[None]:
        """Check some files after a pass, and those that Dask's own tasks read for it."""
        snapshots = [*snapshots, *self.source.read_by_dask]
        try:
            yield
        except Exception:
            verify_by_listing(snapshots)  # If a file has changed, that is the cause.
            raise
        verify_by_listing(snapshots)

    @property
    def lengths(self) -> Any:
        return self.source.chunks

    @lengths.setter
    def lengths(self, chunks: Any) -> None:
        self.source.chunks, self._plan = chunks, None

    @property
    def n_parts(self) -> int:
        return len(self._parts()[1])

    def count(self, advance: Advance) -> Any:
        """Read a source whose parts have unknown lengths, and return those."""
        return (tuple(self.each("lengths", _length, advance)),)

    def _reader(self) -> Reader:
        return Reader(self.source.decoder, self.source.shape if self.source.chunks else None, self._weight)

    def _parts(self) -> tuple[dict[Any, Any], list[Part]]:
        if self._plan is None:
            chunks = self.source.chunks
            graph, computed, pieces = self.joint.split(chunks)
            payloads = self.source.payloads() if computed is None else computed
            metadata = dict(zip(self._row_metadata, pieces.values()))
            spans = regions(chunks) if chunks else [None] * len(payloads)
            parts = [
                Part(number, span, payload, {name: pieces[number] for name, pieces in metadata.items()})
                for number, (span, payload) in enumerate(zip(spans, payloads, strict=True))
            ]
            self._plan = graph, parts
        return self._plan

    def weights_in_memory(self) -> Array | None:
        weights = self._row_metadata.get(self._weight)
        return None if weights is None else np.asarray(weights, np.float64)

    def each(
        self,
        title: str,
        function: Callable[[Part, Iterator[Block]], T],
        advance: Advance,
        skip: Callable[[Part], bool] = lambda part: False,
    ) -> list[T]:
        """Call `function` on the unscreened blocks of each part, and return its small results in order."""
        graph, parts = self._parts()
        groups = self.scheduler.groups(self.source, [part for part in parts if not skip(part)])
        with self._verified():
            results = self.scheduler.map(title, partial(_each, self._reader(), function), groups, graph, advance)
        return [result for group in results for result in group]

    def reduce(self, job: Pass, advance: Advance) -> Counted:
        listed = self._listed_after_a_pass()
        with self._verified(listed):
            return self._reduce(job, replace(self._reader(), is_verified_later=bool(listed)), advance)

    def _reduce(self, job: Pass, reader: Reader, advance: Advance) -> Counted:
        title, scheduler = job.statistic.title, self.scheduler
        if self._kept is None:
            graph, parts = self._parts()
            groups, screened = scheduler.groups(self.source, parts), partial(_screened, reader, self.screening)
            keep = self._keep and (self.source.is_free_to_keep or scheduler.can_keep(self.source.nbytes))
            if not keep:
                self._keep = False
                return scheduler.reduce(title, partial(_stream, screened, job), job.merge, groups, graph, advance)
            if self.source.residence == "memory" and not graph:
                self._kept = [_Kept(screened, group) for group in groups]
            else:
                self._kept = scheduler.hold("read", partial(_read_and_keep, screened), groups, graph, advance)
        return scheduler.reduce(title, job.run, job.merge, self._kept, {}, advance)


Screened = Iterator[Iterator[tuple[Census, Block]]]


def _screened(reader: Reader, screening: Screening, parts: list[Part]) -> Screened:
    return (map(screening.clean, blocks) for blocks in reader.all_parts(parts))


def _stream(screened: Callable[[list[Part]], Screened], job: Pass, parts: list[Part]) -> Counted:
    return job.run(screened(parts))


class _Kept:
    """Screened parts that stay in memory. They are read as they are first used, and so while still in the cache."""

    def __init__(self, screened: Callable[[list[Part]], Screened], parts: list[Part]) -> None:
        self._unread: Screened = screened(parts)
        self._parts: list[list[tuple[Census, Block]]] = []

    def __iter__(self) -> Iterator[list[tuple[Census, Block]]]:
        yield from self._parts
        for part in self._unread:
            self._parts.append(list(part))
            yield self._parts[-1]

    def __sizeof__(self) -> int:  # Workers go by this to decide when to spill.
        blocks = [block for part in self._parts for _, block in part]
        arrays = (array for b in blocks for array in (b.values, b.rows, b.weights, *b.extras.values()))
        return sum(getattr(array, "nbytes", 0) for array in arrays)


def _read_and_keep(screened: Callable[[list[Part]], Screened], parts: list[Part]) -> _Kept:
    kept = _Kept(screened, parts)
    kept._parts, kept._unread = list(kept), iter(())
    return kept


def _each(reader: Reader, function: Callable[[Part, Iterator[Block]], T], parts: list[Part]) -> list[T]:
    return [function(part, blocks) for blocks, part in zip(reader.each_part(parts), parts)]


def _length(part: Part, blocks: Iterator[Block]) -> int:
    return sum(map(len, blocks))
