gputime_sources(api.c probe.c rig.c span.c)
