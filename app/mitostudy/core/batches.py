"""Serving together what is asked at the same moment.

A transaction costs about the same for one small request as for twenty. A batch is whatever arrived while the last
one was being served, so a quiet server answers each request alone and at once.
"""

from asyncio import AbstractEventLoop, Future, Task, get_running_loop, sleep, wait
from collections.abc import Callable, Sequence

from starlette.concurrency import run_in_threadpool

LARGEST = 32
# A batch that takes longer, as on a connection that has fallen silent, no longer holds up the next.
PATIENCE_S = 1.0


class Batches[Item, Result]:
    """`serve` runs in a thread, and gives one result for each item. What it raises reaches all who were waiting.

    Work that is in no hurry names a `pause`, in seconds. When busy it rests that long between batches, which makes them
    fewer and larger, and leaves the processor to the rest.
    """

    def __init__(self, serve: Callable[[Sequence[Item]], Sequence[Result]], pause: float = 0) -> None:
        self._serve, self._pause = serve, pause
        # For each event loop that is being served: the task that does it, and who is waiting.
        self._queues: dict[AbstractEventLoop, tuple[Task[None], list[tuple[Item, Future[Result]]]]] = {}
        self._running: set[Task[None]] = set()

    async def __call__(self, item: Item) -> Result:
        loop = get_running_loop()
        if loop not in self._queues:
            self._queues[loop] = loop.create_task(self._serve_all(loop)), []
        answer: Future[Result] = loop.create_future()
        self._queues[loop][1].append((item, answer))
        return await answer

    async def _serve_all(self, loop: AbstractEventLoop) -> None:
        _, waiting = self._queues[loop]
        try:
            while batch := waiting[:LARGEST]:
                del waiting[:LARGEST]
                self._running.add(answering := loop.create_task(self._answer(batch)))
                answering.add_done_callback(self._running.discard)
                await wait([answering], timeout=PATIENCE_S)
                if self._pause and 1 < len(batch) + len(waiting) < LARGEST:
                    await sleep(self._pause)
        finally:
            del self._queues[loop]

    async def _answer(self, batch: Sequence[tuple[Item, Future[Result]]]) -> None:
        try:
            results = await run_in_threadpool(self._serve, [item for item, _ in batch])
        except Exception as error:
            for _, answer in batch:
                if not answer.cancelled():
                    answer.set_exception(error)
        else:
            for (_, answer), result in zip(batch, results, strict=True):
                if not answer.cancelled():
                    answer.set_result(result)
