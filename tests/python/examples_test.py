"""The examples, on a GPU."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.python.common import run

ROOT = Path(__file__).parents[2]


def test_each_prints_times_and_loses_none():
    programs = sorted(ROOT.glob("examples/python/*.py"))
    with ThreadPoolExecutor(len(programs)) as pool:
        runs = [pool.submit(run, sys.executable, program) for program in programs]
    for done in runs:
        print(done.exception() or done.result().stdout)
    for done in runs:
        assert re.search(r"\d [µm]s", done.result().stdout)
        assert not re.search(r"\b(dropped|pending)\b", done.result().stdout)
