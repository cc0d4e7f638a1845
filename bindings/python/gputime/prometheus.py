"""A collector for prometheus_client: `prometheus_client.REGISTRY.register(Collector())`."""

from __future__ import annotations

from collections.abc import Iterable

from prometheus_client import Metric, registry
from prometheus_client.parser import text_string_to_metric_families

from . import _core
from ._report import _run


class Collector(registry.Collector):  # type: ignore[misc]
    """This process's regions, as the metrics of a .prom report. A scrape clears nothing."""

    def collect(self) -> Iterable[Metric]:
        text = _run("--format=prometheus", "-", given=_core.report(False))
        return list(text_string_to_metric_families(text.decode()))
