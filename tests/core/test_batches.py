import asyncio
import threading

from mitostudy.core import batches
from mitostudy.core.batches import LARGEST, Batches
from support.loops import run_async


def test_everyone_gets_their_own_result_in_batches_of_a_limited_size():
    sizes = []
    doubled = Batches(lambda numbers: sizes.append(len(numbers)) or [2 * number for number in numbers], pause=0.01)

    async def ask():
        asking = [asyncio.create_task(doubled(number)) for number in range(LARGEST + 5)]
        await asyncio.sleep(0)
        asking.pop(0).cancel()
        return await asyncio.gather(*asking)

    assert run_async(ask()) == list(range(2, 2 * (LARGEST + 5), 2))
    assert sizes == [LARGEST, 5]


def test_an_error_reaches_its_batch_alone():
    inverse = Batches(lambda numbers: [1 / number for number in numbers])

    async def ask():
        return await asyncio.gather(inverse(0), inverse(1), return_exceptions=True), await inverse(4)

    failed, later = run_async(ask())
    assert [type(error) for error in failed] == [ZeroDivisionError] * 2 and later == 0.25


def test_a_batch_that_hangs_is_overtaken(monkeypatch):
    monkeypatch.setattr(batches, "PATIENCE_S", 0.01)
    released = threading.Event()
    serve = Batches(lambda hangs: [released.wait(20) if one else "at once" for one in hangs])

    async def ask():
        hanging = asyncio.create_task(serve(True))
        await asyncio.sleep(0.005)
        overtaking = await serve(False)
        released.set()
        return overtaking, await hanging

    assert run_async(ask()) == ("at once", True)
