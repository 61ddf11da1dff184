"""Work through a long list on several threads, in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator
from itertools import islice
from typing import TypeVar

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")


def map_in_order(work: Callable[[_Item], _Answer], items: list[_Item], workers: int) -> Generator[_Answer, None, None]:
    """Threads are enough, since decoders and networks release the GIL. `Executor.map` would queue all at once."""
    if workers == 1:
        yield from map(work, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(workers)
    submitted = (pool.submit(work, item) for item in items)
    try:
        pending = deque(islice(submitted, 4 * workers))
        while pending:
            yield pending.popleft().result()
            pending.extend(islice(submitted, 1))
    finally:
        pool.shutdown(cancel_futures=True)
