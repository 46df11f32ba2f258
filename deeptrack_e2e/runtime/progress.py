"""Progress bars, for a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(name: str, total: int, unit: str, wanted: bool) -> Iterator[Callable[[int], object]]:
    """Gives a function that counts work as done. The bar appears after a second."""
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(desc=name, total=total, unit=unit, delay=1, mininterval=0.5) as bar:
        yield bar.update
