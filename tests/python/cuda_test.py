"""CUDA with no framework, on the stand-in driver or a real one."""

import asyncio
import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

import gputime
import pytest
from gputime import region

from tests.python.common import counts, python

SPIN_NS = 200_000
SPIN = pytest.approx(SPIN_NS, abs=3000)
cuda = ctypes.CDLL(os.environ["CUDA_DEVICE_LIBRARY"])
cuda.cuda_new_stream.restype = ctypes.c_void_p
cuda.cuda_end_and_instantiate.restype = ctypes.c_void_p


class Stream:
    def __init__(self):
        cuda.cuda_open(0)
        self.handle = ctypes.c_void_p(cuda.cuda_new_stream())
        self.spin()
        cuda.cuda_finish(self.handle)

    def __cuda_stream__(self):
        return 0, self.handle.value

    def spin(self):
        cuda.cuda_spin(self.handle, ctypes.c_uint64(SPIN_NS))


@pytest.fixture(scope="module")
def stream():
    return Stream()


def test_a_span_in_a_capture_times_each_replay(stream):
    cuda.cuda_begin_capture(stream.handle)
    with region("captured", stream):
        stream.spin()
    graph = ctypes.c_void_p(cuda.cuda_end_and_instantiate(stream.handle))
    for _ in range(5):
        assert ctypes.CDLL("libcuda.so.1").cuGraphLaunch(graph, stream.handle) == 0
    cuda.cuda_finish(stream.handle)
    assert counts() == {"captured": 5}
    assert gputime.report()["captured"].min_ns >= SPIN_NS


def test_a_profile_holds_its_block_alone_and_takes_nothing_away(stream):
    def step():
        with region("step"):
            stream.spin()

    step()
    cuda.cuda_finish(stream.handle)
    with gputime.profile() as outer:
        with pytest.raises(gputime.MisuseError, match="once its block has ended"):
            print(outer.report)
        step()
        with gputime.profile() as inner:
            step()
        step()
        stream.spin()
    step()
    assert inner.report["step/spin"].count == 1
    assert outer.report["step"].count == outer.report["step/spin"].count == 3
    assert outer.report.row("step", measure="launched").min_ns == SPIN
    assert outer.report["[commands]/spin"].count == 4
    assert "GPU time" in str(outer.report)
    assert (gputime.report()["step"].count, gputime.report()["step/spin"].count) == (5, 3)
    cuda.cuda_finish(stream.handle)


def test_a_profile_ends_with_an_exception_and_warns_if_it_is_empty(stream):
    with pytest.raises(KeyError), gputime.profile() as profile, region("failing"):
        stream.spin()
        raise KeyError
    assert profile.report["failing/spin"].count == 1
    with pytest.warns(gputime.GputimeWarning, match="saw no kernel"), gputime.profile():
        pass


def test_a_task_is_never_given_anothers_kernels(stream):
    async def request():
        with region("request", stream):
            stream.spin()
            await asyncio.sleep(0)
            with region("model"):
                stream.spin()

    async def serve():
        await asyncio.gather(request(), request(), request())

    with gputime.profile() as profile:
        asyncio.run(serve())
    assert profile.report["request"].count == 3
    assert profile.report.row("request", measure="launched").drops == {"unclosed": 3}
    model = profile.report.row("request/model", measure="launched")
    assert (model.count, model.commands) == (3, 3)


def test_bench_finds_cuda_without_a_framework(stream):
    result = gputime.bench(stream.spin, budget_ms=20)
    assert result.method == "cupti" and result.median_ns == SPIN
    assert gputime.bench(stream.spin, stream, cupti=False, budget_ms=20).method == "gated events"
    with pytest.raises(gputime.NoResultError):
        gputime.bench(int, stream)


def test_busy_and_launched(stream):
    other = Stream()

    def elsewhere():
        cuda.cuda_open(0)
        other.spin()

    with region("launched", measure="launched"), ThreadPoolExecutor(1) as pool:
        with region("busy", stream, measure="busy"):
            stream.spin()
        pool.submit(elsewhere).result()
    gputime.wait()
    report = gputime.report()
    assert report["launched/busy"].total_ns == SPIN
    assert report["launched"].commands == 2


def test_a_fault_raises_from_the_wait_and_not_from_a_region():
    source = """
        import gputime
        from tests.python.cuda_test import Stream, cuda
        stream = Stream()
        for _ in range(3):
            with gputime.region("doomed", stream):
                if not _:
                    stream.spin()
                    cuda.cuda_fault(stream.handle)
        print("survived")
        gputime.wait()
    """
    done = python(source, code=1)
    assert done.stdout == "survived\n"
    assert "gputime.DeviceError" in done.stderr and "ILLEGAL_ADDRESS" in done.stderr


# What gputime asks of each framework. frameworks_test.py has the real ones.
IMITATIONS = {
    "torch": """Fake(
        cuda=Fake(is_initialized=lambda: started == os.getpid()), version=Fake(cuda="13.0"),
        _C=Fake(_cuda_getDevice=int, _cuda_getCurrentRawStream=lambda _: current.handle.value))""",
    "cupy": """Fake(cuda=Fake(
        driver=Fake(ctxGetCurrent=lambda: started == os.getpid()),
        get_current_stream=lambda: Fake(ptr=current.handle.value)))""",
}


@pytest.mark.parametrize("framework", IMITATIONS)
def test_the_default_follows_a_framework_once_it_has_started_cuda(framework):
    python(f"""
        import os, sys, gputime
        from types import SimpleNamespace as Fake
        from tests.python.cuda_test import SPIN_NS, Stream
        def api_of(name):
            with gputime.region(name):
                if started == os.getpid():
                    current.spin()
            gputime.wait()
            return gputime.report()[name].api
        started = None
        assert api_of("no framework") == "host"
        sys.modules[{framework!r}] = {IMITATIONS[framework]}
        assert api_of("not started") == "host"
        started = os.getpid()
        for name, current in ("one", Stream()), ("another", Stream()):
            assert api_of(name) == "cuda" and gputime.report()[name].total_ns >= SPIN_NS
        if not os.fork():
            os._exit(api_of("child") != "host")
        assert os.wait()[1] == 0
    """)
