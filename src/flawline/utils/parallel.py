"""Thread-pool maps. OpenCV and socket I/O release the GIL, so no processes are needed."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MIN_BATCH_COST = 1_000_000  # pixels or bytes


def count_usable_cores() -> int:
    """Return the number of CPU cores in this process's affinity mask, or else in the machine."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_DEFAULT_THREAD_COUNT = min(8, count_usable_cores())


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    thread_count: int = _DEFAULT_THREAD_COUNT,
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order, computed on `thread_count` threads.

    At most `thread_count` items are submitted ahead of the consumer, which bounds memory use.
    """
    with ThreadPoolExecutor(thread_count) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > thread_count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def map_images(
    function: Callable[[Item], Result], items: Sequence[Item], costs: Iterable[int]
) -> Iterator[Result]:
    """As `parallel_map`, but small images are batched to amortize the overhead of a task.

    `costs` has the pixel count or the byte count of each of `items`.
    """
    batches: list[list[Item]] = []
    remaining_cost = 0
    for item, cost in zip(items, costs, strict=True):
        if remaining_cost <= 0:
            batches.append([])
            remaining_cost = _MIN_BATCH_COST
        batches[-1].append(item)
        remaining_cost -= cost
    for results in parallel_map(lambda batch: list(map(function, batch)), batches):
        yield from results
