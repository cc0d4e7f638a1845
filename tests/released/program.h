/* A program as a user of 0.1 wrote it. It may gain checks, but a later release must pass these as
 * they stand. */
#ifndef RELEASED_PROGRAM_H
#define RELEASED_PROGRAM_H

#include <gputime/bench.h>
#include <string.h>

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == GPUTIME_OK)
#define SAME(text, expected) CHECK(strcmp((text), (expected)) == 0)
void check(bool holds, const char *condition, const char *file, int line);

/* Reads a timer into a struct of this program's size, and checks that nothing past it changed. */
gputime_stats stats_of(gputime_timer *);

/* Benchmarks work of about 50 microseconds, and gives the method. */
const char *bench(gputime_stream, gputime_bench_fn, void *user, uint64_t flags);

/* Each checks created timers, and leaves named regions for the report. */
void use_cuda(void);
void use_opencl(void);

#endif
