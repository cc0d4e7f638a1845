"""pip builds the package from the sdist and from a git URL."""

import sys
from pathlib import Path

import pytest

from tests.python.common import python, run

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("kind", ["sdist", "git"])
def test_installing_from_source(kind, tmp_path):
    source = f"git+{ROOT.as_uri()}"
    if kind == "sdist":
        run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, ROOT)
        source = str(next(tmp_path.glob("*.tar.gz")))
    site = tmp_path / "site"
    log = run(sys.executable, "-m", "pip", "install", "-v", "--target", site, source).stderr
    assert "nvidia/cu13/include/cupti.h" in log
    check = "import gputime; print(gputime.__file__, gputime.bench(int), gputime.report())"
    assert python(check, PYTHONPATH=site).stdout.startswith(str(site))
