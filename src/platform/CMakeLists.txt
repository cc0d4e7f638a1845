gputime_sources(clock.c file.c library.c lock.c process.c text.c thread.c)
