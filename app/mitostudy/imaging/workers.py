"""Spreading work over the cores. The decoders and OpenCV release the interpreter's lock, so threads will do."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

MAX_THREADS = 8  # bounds the memory on a large machine

Progress = Callable[[float], None]  # is told the share that is done, and may raise to cancel


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """Results in the items' order, computed only a few ahead of the reader."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
