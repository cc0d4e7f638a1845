gputime_sources(clock_map.c estimators.c histogram.c intervals.c occupancy.c tally.c)
