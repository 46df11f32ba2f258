"""Work in parallel, results in order, and never more than a few waiting."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2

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
    # OpenCV's count respects the limits of a container or a cluster's job.
    threads = threads or min(cv2.getNumberOfCPUs(), _MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        yield from in_order((pool.submit(work, job) for job in jobs), threads)
