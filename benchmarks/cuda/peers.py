"""What Triton's and CuPy's helpers read for the spin kernels, beside gputime_bench.

Usage: peers.py PATH/libgputime.so
"""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import cupy
import cupyx.profiler
import triton.testing

Work = Callable[[], None]
CUDA_SPAN = 2
SPIN = r"""
extern "C" __global__ void spin(unsigned long long ns) {
    unsigned long long began, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(began));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - began < ns);
}
"""


class Stream(ctypes.Structure):
    _fields_ = (
        ("backend", ctypes.c_uint32),
        ("flags", ctypes.c_uint32),
        ("handle", ctypes.c_void_p),
        ("reserved", ctypes.c_uint64),
    )


class Result(ctypes.Structure):
    """The start of gputime_bench_result; the library fills in no more."""

    _fields_ = (("size", ctypes.c_size_t), ("median_ns", ctypes.c_double))


def with_triton(work: Work) -> float:
    return float(triton.testing.do_bench(work, return_mode="median")) * 1e3


def with_cupy(work: Work) -> float:
    times = cupyx.profiler.benchmark(work, name="spin").gpu_times[0]
    return float(statistics.median(times)) * 1e6


def with_gputime(work: Work) -> float:
    def enqueue(_user: int, _timer: int) -> int:
        work()
        return 0

    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(enqueue)
    result = Result(size=ctypes.sizeof(Result))
    bench = ctypes.CDLL(sys.argv[1]).gputime_bench
    if bench(b"spin", Stream(CUDA_SPAN), callback, None, None, ctypes.byref(result)):
        sys.exit("gputime_bench failed")
    return float(result.median_ns) / 1e3


def main() -> None:
    kernel = cupy.RawKernel(SPIN, "spin")
    # gputime goes last, because CUPTI then stays on and would slow the others.
    for helper in (with_triton, with_cupy, with_gputime):
        for us in (1, 10, 100):
            work = partial(kernel, (1,), (1,), (cupy.uint64(us * 1000),))
            work()
            began = time.perf_counter()
            reading = helper(work)
            took = time.perf_counter() - began
            print(f"{helper.__name__:13} spin {us:3} us: {reading:7.2f} us in {took:.2f} s")


if __name__ == "__main__":
    main()
