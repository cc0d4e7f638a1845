import time

import gputime
import pytest

from tests.python.common import MS, counts


def test_a_timer_measures_outside_the_report():
    timer = gputime.Timer(name="nap", keep=2)
    for _ in range(3):
        with timer:
            timer.add_work(10, "B")
            time.sleep(0.001)
    stats = timer.stats()
    assert (stats.count, stats.work, stats.work_unit, stats.drops) == (3, 30, "B", {})
    assert MS <= stats.min_ns <= stats.p50_ns <= stats.max_ns
    assert timer.total_ms() == stats.total_ns / MS
    samples = timer.samples_ns()
    assert len(samples) == 2 and samples[-1] == pytest.approx(timer.last_ms() * MS)
    assert str(timer).startswith("nap: 3 calls in ")
    assert timer.take() == stats and timer.stats().count == 0
    assert counts() == {}


def test_errors_have_the_librarys_messages():
    timer = gputime.Timer(name="fft")
    with pytest.raises(gputime.NoResultError, match="no region has been closed"):
        timer.last_ms()
    with pytest.raises(gputime.MisuseError, match='timer "fft": stop found it idle'):
        timer.stop()
    timer.start()
    with pytest.raises(gputime.Error, match="start found it recording"):
        timer.start()
    with pytest.raises(gputime.MisuseError, match="timeout_ms"):
        timer.wait(float("nan"))
    timer.reset()
    timer.start()
