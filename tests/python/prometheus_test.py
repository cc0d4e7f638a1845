import gputime
import prometheus_client
from gputime.prometheus import Collector


def test_a_scrape_has_the_regions_so_far():
    registry = prometheus_client.CollectorRegistry()
    registry.register(Collector())
    for scrapes in (1, 2):
        with gputime.region("step", gputime.HOST), gputime.region('a/"b"},é', gputime.HOST):
            pass
        families = {family.name: family for family in registry.collect()}
        durations = families["gputime_region_duration_seconds"]
        assert durations.type == "histogram"
        counts = {
            sample.labels["region"]: sample.value
            for sample in durations.samples
            if sample.labels.get("le") == "+Inf"
        }
        assert counts == {"step": scrapes, 'step/a\\/"b"},é': scrapes}
    text = prometheus_client.generate_latest(registry).decode()
    assert "# TYPE gputime_region_dropped_total counter" in text
