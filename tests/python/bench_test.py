import re
import time

import gputime
import pytest


def spin():
    end = time.perf_counter_ns() + 200_000
    while time.perf_counter_ns() < end:
        pass


def test_the_result_prints_and_becomes_a_row():
    result = gputime.bench(spin, work=200, unit="B", budget_ms=30)
    assert 199_000 < result.ci_low_ns <= result.median_ns <= result.ci_high_ns
    assert result.work_per_second == pytest.approx(200e9 / result.median_ns)
    assert re.match(r"spin: \S+ .s ± \S+%, \S+ .B/s \(host clock, \S+ samples\)", str(result))
    assert gputime.report()["spin"].count == result.samples

    doubts = {"warnings": ("methods disagree",), "unexplained_ns": 2500, "ended": "out of time"}
    doubtful = gputime.Benchmark(**vars(result) | doubts)
    assert str(doubtful).splitlines()[1:] == [
        "  warning: a second method read 2.50 µs more, so work may be missing",
        "  warning: it ran out of time before it reached the precision",
    ]


def test_set_up_comes_before_every_call():
    ready: list[int] = []
    result = gputime.bench(ready.pop, set_up=lambda: ready.append(1), max_samples=20)
    assert result.samples <= 20 and not ready


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_the_functions_exception_ends_the_run(error):
    calls = iter(range(5))

    def fail_later():
        if next(calls) == 4:
            raise error

    with pytest.raises(error):
        gputime.bench(fail_later)
    assert not gputime.report().rows


@pytest.mark.parametrize(
    "options",
    [{"precision": -1}, {"work": 1}, {"min_samples": -1}, {"min_samples": 9, "max_samples": 3}],
)
def test_bad_options_raise(options):
    with pytest.raises(gputime.MisuseError):
        gputime.bench(spin, **options)
