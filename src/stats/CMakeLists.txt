gputime_sources(estimators.c histogram.c intervals.c tally.c)
