gputime_sources(batch.c bench.c check.c sampling.c watchdog.c)
