import sys
from importlib.util import find_spec

import gputime
import pytest

from tests.python.common import MS, command, run

TESTS = """
import time
import gputime, pytest

@pytest.mark.parametrize("size", [1, 2])
def test_nap(gputime_bench, size):
    with gputime.region("around"):
        gputime_bench(lambda: time.sleep(size / 1000), budget_ms=5)
    gputime.reset()

def test_twice(gputime_bench):
    for name in "a", "a", None:
        gputime_bench(int, name=name, budget_ms=1)
"""


@pytest.mark.parametrize("options", [[], ["-n2"]])
def test_the_fixture_records_a_report_that_compare_reads(tmp_path, options):
    if options and not find_spec("xdist"):
        pytest.skip("needs pytest-xdist")
    (tmp_path / "test_it.py").write_text(TESTS)
    arguments = "-m", "pytest", "--gputime-report=new.json", *options
    assert "test_nap[2]: " in run(sys.executable, *arguments, cwd=tmp_path).stdout
    report = gputime.load(tmp_path / "new.json")
    assert report["test_it.py::test_nap[2]"].min_ns > 1.9 * MS
    names = {row.path[0].removeprefix("test_it.py::") for row in report}
    assert names == {
        "test_nap[1]",
        "test_nap[2]",
        "test_twice::a",
        "test_twice::a #2",
        "test_twice",
    }
    lines = command("compare", "new.json", "new.json", cwd=tmp_path).stdout.splitlines()
    assert sum("test_nap" in line and "0.0%" in line for line in lines) == 2
