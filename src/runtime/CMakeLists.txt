gputime_sources(environment.c exit.c file.c lanes.c process.c reports.c run_saver.c start.c trace.c)
