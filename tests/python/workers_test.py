import sys

import gputime
import pytest

from tests.python.common import command, counts, run

PROGRAM = """
import multiprocessing, sys
import gputime

def work(calls):
    for _ in range(calls):
        with gputime.region("work"):
            pass

if sys.argv[2:]:
    gputime.set_exit_report(sys.argv[2])
if __name__ == "__main__":
    with gputime.region("before"):
        pass
    context = multiprocessing.get_context(sys.argv[1])
    workers = [context.Process(target=work, args=(calls,)) for calls in (0, 2, 3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0
"""
EXPECTED = {"before": 1, "work": 5}


@pytest.fixture
def program(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    return sys.executable, tmp_path / "program.py"


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_each_worker_that_measured_saves_beside_its_parent(program, tmp_path, method):
    assert run(*program, method, GPUTIME_REPORT=tmp_path / "run.json").stderr == ""
    assert len(list(tmp_path.glob("run.*.json"))) == 2
    assert counts(gputime.load(tmp_path / "run.json")) == {"before": 1}
    assert counts(gputime.load(tmp_path)) == EXPECTED


@pytest.mark.parametrize(("method", "name"), [("fork", "run-%p.json"), ("spawn", "run.json")])
def test_workers_follow_set_exit_report(program, tmp_path, method, name):
    run(*program, method, name, cwd=tmp_path)
    assert counts(gputime.load(tmp_path)) == EXPECTED


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_gputime_run_gathers_the_workers(program, tmp_path, method):
    command("run", "-o", tmp_path / "all.json", "--", *program, method)
    report = gputime.load(tmp_path / "all.json")
    assert counts(report) == EXPECTED and not report.partial
