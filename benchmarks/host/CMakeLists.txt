gputime_benchmark(host SOURCES host.c)
gputime_benchmark(names SOURCES names.c)
gputime_benchmark(sampling SOURCES sampling.c)
