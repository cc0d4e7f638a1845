gputime_sources(csv.c figures.c grid.c json.c out.c shorten.c table.c)
