import asyncio
import inspect
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import gputime
import pytest
from gputime import region

from tests.python.common import MS, counts, python


def test_regions_nest_and_time_the_host():
    began = time.perf_counter_ns()
    with region("step"):
        for _ in range(3):
            with region("sleep", gputime.HOST, work=1000, unit="B"):
                time.sleep(0.002)
    took = time.perf_counter_ns() - began
    report = gputime.report()
    assert counts() == {"step": 1, "step/sleep": 3}
    sleep = report["step/sleep"]
    assert (sleep.api, sleep.work, sleep.work_unit) == ("host", 3000, "B")
    assert 6 * MS <= sleep.total_ns <= report["step"].total_ns <= took


def test_an_exception_passes_and_closes_the_region():
    with pytest.raises(KeyError), region("outer"), region("inner"):
        raise KeyError
    assert counts() == {"outer": 1, "outer/inner": 1}


def test_a_decorated_function_keeps_its_signature_and_may_recurse():
    @region("down")
    def down(levels: int, /, *, step=1):
        """Counts."""
        return 0 if levels == 0 else 1 + down(levels - step)

    assert down(2) == 2
    assert (down.__name__, down.__doc__) == ("down", "Counts.")
    assert str(inspect.signature(down)) == "(levels: int, /, *, step=1)"
    assert counts() == {"down": 1, "down/down": 1, "down/down/down": 1}


def test_one_object_serves_many_threads_at_once():
    shared = region("shared")
    together = threading.Barrier(4)

    def work(_):
        with shared:
            together.wait()
            with shared:
                together.wait()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert counts() == {"shared": 4, "shared/shared": 4}


def test_a_parent_is_handed_to_other_threads():
    with region("solve"), ThreadPoolExecutor(2) as pool:
        list(pool.map(region("part", parent=gputime.here())(abs), range(5)))
    assert counts() == {"solve": 1, "solve/part": 5}


def test_a_decorated_generator_leaves_out_its_consumer():
    closed = []

    @region("batches")
    def batches():
        try:
            sent = yield 1
            try:
                yield sent
            except KeyError:
                yield "caught"
            return "end"
        finally:
            closed.append(True)

    source = batches()
    assert next(source) == 1
    with region("consumer"):
        pass
    assert source.send("sent") == "sent"
    assert source.throw(KeyError()) == "caught"
    with pytest.raises(StopIteration, match="end"):
        next(source)
    assert counts() == {"batches": 4, "consumer": 1}
    unfinished = batches()
    next(unfinished)
    unfinished.close()
    assert closed == [True, True]


def holding(name):
    with region(name, work=2, unit="B"):
        yield


@pytest.fixture(params=["plain", "in a task"])
def call(request):
    """A notebook runs its cells in a task."""

    async def in_a_task(function):
        function()

    return lambda f: f() if request.param == "plain" else asyncio.run(in_a_task(f))


def test_blocks_in_generators_end_in_any_order(call):
    call(end_out_of_order)


def end_out_of_order():
    first, second = holding("first"), holding("second")
    with region("start"):
        next(first)
        next(second)
    with region("between"):
        time.sleep(0.005)
    list(first)
    list(second)
    with region("between"):
        pass
    assert counts() == {"start": 1, "start/first": 1, "start/first/second": 1, "between": 2}
    row = gputime.report()["start/first/second"]
    assert row.total_ns >= 5 * MS and row.work == 2


def test_a_context_manager_made_of_a_generator_nests():
    with contextmanager(holding)("outer"), region("inner"):
        pass
    assert counts() == {"outer": 1, "outer/inner": 1}


def test_a_block_that_ends_on_another_thread_is_a_drop(call):
    call(end_elsewhere)


def end_elsewhere():
    moved, detached = holding("moved"), holding("detached")
    with region("start"):
        next(detached)
    next(moved)
    with ThreadPoolExecutor(1) as pool:
        list(pool.map(list, (moved, detached)))
    with region("next"):
        pass
    report = gputime.report()
    assert report["moved"].drops == report["start/detached"].drops == {"unclosed": 1}
    assert report["next"].count == 1


def test_a_block_may_outlive_its_thread():
    orphans = holding("on the stack"), holding("detached")

    def start():
        with region("start"):
            next(orphans[1])
        next(orphans[0])

    thread = threading.Thread(target=start)
    thread.start()
    thread.join()
    while any(row.open for row in gputime.report()):  # a join does not wait for the very end
        time.sleep(0.001)
    for orphan in orphans:
        list(orphan)
    report = gputime.report()
    assert report["on the stack"].dropped == report["start/detached"].dropped == 1


@pytest.mark.parametrize(
    ("arguments", "options", "kind", "words"),
    [
        ((), {}, TypeError, "must be a str"),
        ((len,), {}, TypeError, "must be a str"),
        (("a\0b",), {}, gputime.MisuseError, "NUL"),
        (("a", 0), {}, TypeError, "a stream is"),
        (("a", None, "busy"), {}, TypeError, "by position"),
        (("a",), {"name": "b"}, TypeError, "repeated"),
        (("a",), {"colour": 1}, TypeError, "colour"),
        (("a",), {"parent": "b"}, TypeError, "here"),
        (("a",), {"measure": "wall"}, gputime.MisuseError, "'wall'"),
        (("a", gputime.HOST), {"measure": "busy"}, gputime.MisuseError, "only spans"),
        (("a", gputime.HOST), {"measure": "launched"}, gputime.MisuseError, "takes none"),
        (("a",), {"work": 1}, gputime.MisuseError, "together"),
        (("a",), {"work": -1, "unit": "B"}, gputime.MisuseError, "negative"),
        (("a",), {"work": "1", "unit": "B"}, TypeError, "real number"),
    ],
)
def test_misuse_raises_and_records_nothing(arguments, options, kind, words):
    with pytest.raises(kind, match=words), region(*arguments, **options):
        pass
    assert counts() == {}


def test_leaving_twice_and_changing_the_unit_raise():
    with region("copy", work=1, unit="B") as block:
        pass
    with pytest.raises(gputime.MisuseError, match="not been entered"):
        block.__exit__(None, None, None)
    with pytest.raises(gputime.MisuseError, match="copy"), region("copy", work=1, unit="FLOP"):
        pass
    assert counts() == {"copy": 2}


def test_regions_past_a_limit_are_counted_and_raise_nothing():
    @region("deep", work=1, unit="B")
    def descend(levels):
        return levels and descend(levels - 1)

    descend(129)
    assert gputime.report().refused == 2
    assert "past a limit" in gputime.last_error()


def test_sampling_counts_what_it_skips():
    gputime.set_sampling(2**32 - 1)
    for _ in range(100):
        with region("step", work=1, unit="B"), region("part"):
            pass
    gputime.set_sampling(1)
    for row in gputime.report():
        assert (row.count, row.skipped) == (16, 84)
        assert (row.estimated_total_ns or 0) > row.total_ns
    assert counts() == {"step": 16, "step/part": 16}
    with pytest.raises(gputime.MisuseError, match="from 1"):
        gputime.set_sampling(-1)


def test_switching_off():
    gputime.set_enabled(False)
    with region("off", work=1, unit="B"):
        assert not gputime.is_enabled()
        gputime.set_enabled(True)
    with region("on"):
        pass
    assert counts() == {"on": 1}
    source = """
        import gputime
        with gputime.region("a", work=1, unit="B"), gputime.region("b"): pass
        print(len(gputime.report()))
    """
    assert python(source, GPUTIME="off").stdout == "0\n"


def test_without_a_device_regions_drop_and_a_profile_says_why():
    source = """
        import gputime
        with gputime.region("gpu", measure="launched"): pass
        print(gputime.report()["gpu"].drops)
        with gputime.profile(): pass
    """
    done = python(source, code=1, CUDA_VISIBLE_DEVICES="")
    assert done.stdout == "{'refused': 1}\n"
    assert "gputime.UnavailableError: " in done.stderr
