"""The fixture gputime_bench, and the option --gputime-report."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import pytest

from . import _core
from ._bench import Benchmark, bench
from ._report import Report

# Results travel as properties of a test's report, so that they also come from xdist's workers.
_PROPERTY = "gputime"


class _Collector:
    def __init__(self, file: str | None) -> None:
        self.file = file
        self.lines: list[str] = []
        self.document: dict[str, Any] = {"regions": []}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for key, value in report.user_properties:
            if key == _PROPERTY and report.when == "teardown":
                line, document = json.loads(str(value))
                self.lines.append(line)
                self.document = document | {
                    "regions": self.document["regions"] + document["regions"]
                }
        report.user_properties = [pair for pair in report.user_properties if pair[0] != _PROPERTY]

    def pytest_sessionfinish(self) -> None:
        if self.file and self.lines:
            Report(json.dumps(self.document).encode()).save(self.file)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self.lines and not self.file:
            return
        terminalreporter.section("gputime")
        for line in self.lines:
            terminalreporter.line(line)
        if self.file:
            what = "saved" if self.lines else "no benchmark ran, so this was not written:"
            terminalreporter.line(f"{what} {self.file}")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("gputime").addoption(
        "--gputime-report", metavar="FILE", help="save gputime_bench's results, for gputime compare"
    )


def pytest_configure(config: pytest.Config) -> None:
    file = config.getoption("gputime_report")
    path = config.invocation_params.dir / file if file else None
    if path and not path.parent.is_dir():
        raise pytest.UsageError(f"--gputime-report: there is no folder {path.parent}")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Collector(str(path) if path else None))


@pytest.fixture
def gputime_bench(request: pytest.FixtureRequest) -> Callable[..., Benchmark]:
    """gputime.bench, with the result recorded under the test's id and, if given, `name`."""
    names: list[str] = []

    def record(*args: Any, name: str | None = None, **options: Any) -> Benchmark:
        names.append(request.node.nodeid + (f"::{name}" if name else ""))
        repeats = names.count(names[-1])
        name = names[-1] + (f" #{repeats}" if repeats > 1 else "")
        excerpt = _core.begin_excerpt(False)
        try:
            result = bench(*args, name=name, **options)
        finally:
            document = json.loads(_core.end_excerpt(excerpt))
        rows = [row | {"path": [name]} for row in document["regions"] if row["path"][-1] == name]
        if not rows:
            pytest.fail("gputime_bench cannot record while gputime is switched off")
        document = document | {"regions": rows, "devices": []}
        request.node.user_properties.append((_PROPERTY, json.dumps([str(result), document])))
        return result

    return record
