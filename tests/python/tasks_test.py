import asyncio
import random
from collections import Counter

import gputime
import pytest
from gputime import region

from tests.python.common import MS, counts


def test_interleaved_tasks_keep_their_own_paths_and_times():
    @region("request")
    async def request(seconds):
        await asyncio.sleep(seconds)
        with region("model"):
            await asyncio.sleep(seconds)
        return seconds

    async def serve():
        with region("serve"):
            return await asyncio.gather(request(0.03), request(0.002), request(0.01))

    with region("main"):
        assert asyncio.run(serve()) == [0.03, 0.002, 0.01]
    path = "main/serve/request"
    assert counts() == {"main": 1, "main/serve": 1, path: 3, f"{path}/model": 3}
    row = gputime.report()[path]
    assert row.min_ns >= 3 * MS and row.max_ns >= 58 * MS and row.total_ns >= 80 * MS


@pytest.mark.parametrize("seed", range(20))
def test_any_interleaving_gives_each_block_its_tasks_path(seed):
    chance = random.Random(seed)
    expected: Counter[str] = Counter()
    shared = {name: region(name) for name in "ab"}
    loose = []

    async def wander(path):
        for _ in range(chance.randrange(4) if len(path) < 4 else 0):
            name = chance.choice("ab")
            expected["/".join([*path, name])] += 1
            with shared[name] if chance.random() < 0.5 else region(name):
                for _ in range(chance.randrange(3)):
                    await asyncio.sleep(0)
                inner = wander([*path, name])
                if chance.random() < 0.3:
                    loose.append(asyncio.create_task(inner))
                else:
                    await inner

    async def main():
        await asyncio.gather(*(wander([]) for _ in range(8)))
        while loose:
            await loose.pop()

    asyncio.run(main())
    assert counts() == expected


def test_a_cancelled_task_and_a_reset_leave_no_region_open():
    async def forever():
        with region("forever"):
            await asyncio.Event().wait()

    async def main():
        tasks = [asyncio.create_task(forever()) for _ in range(3)]
        await asyncio.sleep(0)
        gputime.reset()
        with region("meanwhile"):
            assert gputime.report()["forever"].open == 3
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    asyncio.run(main())
    assert counts() == {"forever": 3, "meanwhile": 1}


def test_a_decorated_async_generator():
    @region("tokens")
    async def tokens():
        for token in range(3):
            await asyncio.sleep(0)
            yield token

    async def consume():
        with region("answer"):
            return [token async for token in tokens()]

    async def main():
        return await asyncio.gather(consume(), consume())

    assert asyncio.run(main()) == [[0, 1, 2]] * 2
    assert counts() == {"answer": 2, "answer/tokens": 8}
