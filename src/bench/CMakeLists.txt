gputime_sources(batch.c bench.c sampling.c watchdog.c)
