gputime_sources(clock_map.c estimators.c histogram.c intervals.c tally.c)
