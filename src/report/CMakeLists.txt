gputime_sources(csv.c figures.c formats.c grid.c json.c out.c ranks.c shorten.c table.c)
