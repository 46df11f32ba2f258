"""Work in parallel, results in order, and never more than a few waiting."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Any

_MAX_THREADS = 8


def in_order(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    """The results of futures, of which `ahead` are started before their turn."""
    running: deque[Any] = deque()
    try:
        for future in futures:
            running.append(future)
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def on_threads[Result](
    work: Callable[[Any], Result], jobs: Iterable[Any], threads: int | None = None
) -> Iterator[Result]:
    """`map` on every core. The jobs are drawn in the caller's thread, so reading overlaps with working."""
    rest = iter(jobs)
    if len(first := list(islice(rest, 2))) < 2:
        yield from map(work, first)
        return
    import cv2  # Its count respects the limits of a container or a cluster's job.

    jobs, threads = chain(first, rest), threads or min(cv2.getNumberOfCPUs(), _MAX_THREADS)
    del first
    with ThreadPoolExecutor(threads) as pool:
        yield from in_order((pool.submit(work, job) for job in jobs), threads)
