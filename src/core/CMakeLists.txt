gputime_sources(fork.c paths.c settle.c switch.c 
  commands.c error.c history.c in_flight.c interception.c names.c pool.c reading.c registry.c
  snapshot.c stack.c start_stop.c timer.c tree.c wait.c)
