"""gputime and torch.profiler in one process, where CUPTI serves one of them at a time."""

import gputime
import pytest
import torch


def test_each_gives_a_right_result_or_a_clear_error():
    x = torch.ones(1 << 24, device="cuda")

    def work():
        for _ in range(20):
            x.mul_(1)
        torch.cuda.synchronize()

    work()
    with gputime.profile() as profile, gputime.region("work"):
        work()
    (ours,) = (row for row in profile.report if row.command)
    assert ours.count == 20

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as theirs:
        work()
    times_us = [event.device_time for event in theirs.events() if "elementwise" in event.name]
    assert len(times_us) == 20
    assert ours.min_ns == pytest.approx(min(times_us) * 1000, rel=0.1)

    print(result := gputime.bench(lambda: x.mul_(1)))
    assert result.method == "cupti" or result.fallback
    assert result.median_ns == pytest.approx(ours.p50_ns, rel=0.2)

    try:
        with gputime.profile() as profile, gputime.region("work"):
            work()
    except gputime.UnavailableError as error:
        print(error)
        assert "CUPTI" in str(error)
    else:
        assert profile.report.row("work", measure="launched").commands == 20
