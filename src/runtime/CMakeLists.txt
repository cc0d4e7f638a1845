gputime_sources(destinations.c exit.c exit_report.c forks.c lanes.c reports.c run_files.c
                run_saver.c save.c start.c trace_file.c tracing.c)
