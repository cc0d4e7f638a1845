"""What a host region and the import cost. Needs the installed package."""

import subprocess
import sys
import timeit

import gputime


class Empty:
    def __init__(self, name: str) -> None:
        pass

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass


class Bare:
    __enter__, __exit__ = Empty.__enter__, Empty.__exit__


def check(what: str, value: float, most: float) -> bool:
    print(f"{what:58} {value:8.3f}  at most {most:<5}{'' if value <= most else '  MISSED'}")
    return value <= most


def least_ns(blocks: list[str], calls: int = 20_000, **names: object) -> list[float]:
    """The best of rounds that take turns, so that noise favours none."""
    timers = [timeit.Timer(f"with {block}: pass", globals=globals() | names) for block in blocks]
    rounds = [[timer.timeit(calls) / calls * 1e9 for timer in timers] for _ in range(25)]
    return [min(times) for times in zip(*rounds, strict=True)]


def import_ms() -> float:
    source = "import time; t = time.perf_counter(); import gputime; print(time.perf_counter() - t)"
    return (
        min(float(subprocess.check_output([sys.executable, "-c", source])) for _ in range(7)) * 1e3
    )


def main() -> bool:
    blocks = ['Empty("a")', "Bare()", 'gputime.region("a")', 'gputime.region("a", gputime.HOST)']
    times = least_ns(blocks)
    for block, ns in zip(blocks, times, strict=True):
        print(f"{'with ' + block:58} {ns:8.0f}  ns")
    assert gputime.report()["a"].api == "host"
    cheap = check("a host region over a with on an empty class", max(times[2:]) / times[0], 1.3)
    return check("import gputime, ms", import_ms(), 20) and cheap


if __name__ == "__main__":
    sys.exit(not main())
