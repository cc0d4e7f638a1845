import os
import subprocess
import sys
import textwrap

import gputime

ON_CUDA = bool(os.environ.get("GPUTIME_TEST_CUDA"))
MS = 1_000_000


def counts(report=None):
    """The calls of each region, none of which may be lost or unfinished."""
    gputime.wait()
    report = gputime.report() if report is None else report
    assert not [row for row in report if row.dropped or row.pending or row.open], report
    return {"/".join(row.path): row.count for row in report if row.measure == "span"}


def run(*command, code=0, cwd=None, **variables):
    done = subprocess.run(
        [str(word) for word in command],
        env=os.environ | {key: str(value) for key, value in variables.items()},
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done


def python(source, **options):
    return run(sys.executable, "-c", textwrap.dedent(source), **options)


def command(*arguments, **options):
    return run(sys.executable, "-m", "gputime", *arguments, **options)
