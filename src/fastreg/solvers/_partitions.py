"""Dask collections as partitions of rows, on which tasks run and from which only sums return."""

from collections.abc import Callable
from copy import copy, deepcopy
from functools import partial, reduce
from itertools import accumulate, pairwise
from math import isnan, nan
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from fastreg._kernels.host import call_on_one_thread
from fastreg.solvers._conversion import column_labels, is_dask
from fastreg.solvers._input import as_response

_FAN_IN = 16  # sums that one task, or the client, adds
_KEPT_SHARE = 0.3  # of the workers' memory; they start to spill at twice that


class Partitions:
    """X, and values that belong to its rows, cut at the same places.

    Each of `values` may be a Dask collection, an array in memory, a single number or None. `parts`
    has for each partition its block of X and a tuple of its values, both delayed.
    """

    def __init__(self, X: Any, **values: Any) -> None:
        if X.ndim != 2 or not X.shape[1] > 0:
            raise ValueError(
                "X must be a 2D array with a known number of columns, one or more, but it has "
                f"shape {X.shape if isinstance(X, da.Array) else '(rows,)'}. Use X[:, None] or "
                "X.to_frame() for one column, and X.compute_chunk_sizes() for unknown columns."
            )
        if "y" in values and np.ndim(values["y"]) == 0:
            as_response(values["y"], 0)  # words the error
        self.p, self.labels = X.shape[1], column_labels(X)
        blocks, self.lengths = _blocks(X, not any(map(is_dask, values.values())))
        columns = [self._cut_alike(blocks, value, name) for name, value in values.items()]
        rest = [dask.delayed(_bundle)(*row) for row in zip(*columns, strict=True)]
        self.parts, self.names = list(zip(blocks, rest, strict=True)), list(values)

    def _cut_alike(self, blocks: list, values: Any, name: str) -> list:
        if is_dask(values) and values.ndim:
            pieces, lengths = _blocks(values)
        elif is_dask(values) or np.ndim(values) == 0:
            return [values] * len(blocks)
        else:
            pieces = [values if hasattr(values, "iloc") else np.asanyarray(values)]
            lengths = [len(values)]
        if len(pieces) == len(blocks) and is_dask(values) and lengths == self.lengths:
            return pieces  # if the lengths are unknown, the tasks compare them
        self.lengths = self.lengths or _count_rows(blocks)
        lengths = lengths or _count_rows(pieces)
        if sum(lengths) != sum(self.lengths):
            raise ValueError(
                f"X and {name} have inconsistent numbers of samples: X has {sum(self.lengths)} "
                f"rows, and {name} has {sum(lengths)}. Give {name} one for each row of X."
            )
        wanted = pairwise([0, *accumulate(self.lengths)])
        if is_dask(values):
            return [_delayed_rows(pieces, np.cumsum([0, *lengths]), *rows) for rows in wanted]
        return [dask.delayed(_join([rows], *pieces), traverse=False) for rows in wanted]

    def _tasks(self, task: Callable[..., Any]) -> list:
        return [
            dask.delayed(partial(_run, task, place, self.names))(*part)
            for place, part in enumerate(self.parts)
        ]

    def add_up(self, task: Callable[..., Any]) -> Any:
        """The sum, in a fixed order, of task(X, *values) over the partitions that have rows.

        Tuples are added element by element, and None counts as nothing.
        """
        return _total(self._tasks(task))

    def gather(self, task: Callable[..., Any]) -> dict[int, Any]:
        """task(X, *values) for each partition that has rows, by its place."""
        results = enumerate(dask.compute(*self._tasks(task)))
        return _require_rows({place: r for place, r in results if r is not None} or None)

    def only(self, place: int) -> "Partitions":
        one = copy(self)
        one.parts, one.lengths = [self.parts[place]], None
        return one

    def add_up_values(self, task: Callable[..., Any]) -> Any:
        """The same for task(*values), which leaves X unread. The first values must be arrays."""
        run = partial(_run_on_values, task)
        return _total([dask.delayed(run)(values) for _, values in self.parts])

    def map(self, task: Callable[..., Any], like: Any) -> Any:
        """A lazy array of task(X, *values), whose rows have the type and shape of `like`'s."""
        empty = like[:0]
        tasks = [dask.delayed(partial(_or_else, empty))(rows) for rows in self._tasks(task)]
        lengths: list[Any] = self.lengths or [nan] * len(tasks)
        shapes = [(n, *like.shape[1:]) for n in lengths]
        return da.concatenate(
            [da.from_delayed(*block, meta=empty) for block in zip(tasks, shapes, strict=True)]
        )

    def convert_values(self, convert: Callable[..., tuple]) -> None:
        """Replace each partition's values by convert(*values), lazily. The first must be arrays."""
        run = partial(_convert, convert)
        self.parts = [(X, dask.delayed(run)(values)) for X, values in self.parts]

    def keep(self, n: int) -> None:
        """Before many passes over n rows: hold them on the workers, if there is ample room."""
        if 8.0 * n * (self.p + 3) < _KEPT_SHARE * _cluster_memory():
            kept = dask.persist(*(x for part in self.parts for x in part))
            self.parts = list(zip(kept[::2], kept[1::2], strict=True))


def _blocks(collection: Any, alone: bool = False) -> tuple[list, list[int] | None]:
    """The delayed blocks of whole rows, and their lengths if they are known."""
    # Optimising X and y apart could cut a table's files differently for each, and read them twice.
    if not isinstance(collection, da.Array):
        blocks = collection.to_delayed(optimize_graph=alone)
        # `loc` leaves aliases under wrong keys, on which the optimiser of arrays fails.
        graph = {key: getattr(task, "target", task) for key, task in blocks[0].dask.items()}
        layer = blocks[0].key[0]
        layered = HighLevelGraph.from_collections(layer, graph)
        return [Delayed(block.key, layered, layer=layer) for block in blocks], None
    if any(count > 1 for count in collection.numblocks[1:]):
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    blocks, lengths = collection.to_delayed(optimize_graph=alone), collection.chunks[0]
    return list(blocks.ravel()), None if isnan(sum(lengths)) else list(lengths)


def _length(block: Any) -> int:
    return block.shape[0]


def _count_rows(blocks: list) -> list[int]:
    return list(dask.compute(*map(dask.delayed(_length), blocks)))


def _delayed_rows(pieces: list, starts: Any, start: int, stop: int) -> Any:
    first = min(int(np.searchsorted(starts, start, "right")), len(pieces)) - 1
    used = range(first, max(int(np.searchsorted(starts, stop)), first + 1))
    spans = [(max(start - starts[i], 0), stop - starts[i]) for i in used]
    return dask.delayed(partial(_join, spans))(*(pieces[i] for i in used))


def _join(spans: list[tuple[int, int]], *pieces: Any) -> Any:
    cut = [getattr(v, "iloc", v)[slice(*span)] for v, span in zip(pieces, spans, strict=True)]
    if len(cut) == 1:
        return cut[0]
    if hasattr(cut[0], "iloc"):
        import pandas

        return pandas.concat(cut)
    return (np.ma if np.ma.isMaskedArray(cut[0]) else np).concatenate(cut)


def _bundle(*values: Any) -> tuple:
    return values


def _or_else(default: Any, value: Any) -> Any:
    return default if value is None else value


def _aligned(value: Any) -> Any:
    """An array from another process may start at any byte of its message; kernels need words."""
    return value.copy() if isinstance(value, np.ndarray) and not value.flags.aligned else value


def _run(task: Callable[..., Any], place: int, names: list[str], X: Any, values: tuple) -> Any:
    for name, value in zip(names, values, strict=True):
        if np.ndim(value) and _length(value) != _length(X):
            raise ValueError(
                f"Partition {place} has {_length(X)} rows of X and {_length(value)} of {name}. "
                "Take both from one table, or make their lengths known with "
                "compute_chunk_sizes() or to_dask_array(lengths=True)."
            )
        if hasattr(X, "iloc") and hasattr(value, "iloc") and not X.index.equals(value.index):
            raise ValueError(
                f"In partition {place}, X and {name} have different indexes, and Dask may have "
                f"reordered the rows. Take both from one table, or pass {name}.values to pair "
                "them by position."
            )
    task, values = deepcopy(task), tuple(map(_aligned, values))  # a copy is aligned too
    try:
        # Dask has a thread for each core already.
        return call_on_one_thread(task, X, *values) if _length(X) else None
    except ValueError as error:
        raise ValueError(f"In partition {place}: {error}") from None


def _run_on_values(task: Callable[..., Any], values: tuple) -> Any:
    return task(*values) if _length(values[0]) else None


def _convert(convert: Callable[..., tuple], values: tuple) -> tuple:
    return convert(*values) if _length(values[0]) else values


def add(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, tuple):
        return tuple(map(add, first, second))
    return first + second


def _add_all(*sums: Any) -> Any:
    return reduce(add, sums, None)


def _total(tasks: list) -> Any:
    while len(tasks) > _FAN_IN:
        starts = range(0, len(tasks), _FAN_IN)
        tasks = [dask.delayed(_add_all)(*tasks[at : at + _FAN_IN]) for at in starts]
    return _require_rows(_add_all(*deepcopy(dask.compute(*tasks))))  # to align them


def _require_rows(total: Any) -> Any:
    if total is None:
        raise ValueError(
            "X has no rows, or every weight in sample_weight is zero. Give at least one row a "
            "non-zero weight."
        )
    return total


def _cluster_memory() -> float:
    """The workers' memory limits together; zero for Dask's local schedulers."""
    client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
    if not hasattr(client, "scheduler_info"):
        return 0
    limits = [worker["memory_limit"] or 0 for worker in client.scheduler_info()["workers"].values()]
    return min(limits, default=0) * len(client.nthreads())
