gputime_sources(csv.c units.c formats.c grid.c json.c out.c ranks.c shorten.c table.c)
