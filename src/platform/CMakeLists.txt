gputime_sources(clock.c library.c lock.c text.c thread.c)
