/* `gputime run --skip`: each process cuts off what came before a point. */
#ifndef GTI_SKIP_H
#define GTI_SKIP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The point as the user gave it; and the reading of gti_now() from which a time counts. */
#define GTI_RUN_SKIP "GPUTIME_RUN_SKIP"
#define GTI_RUN_BEGAN "GPUTIME_RUN_BEGAN"

/* "step:3" or "10s". */
typedef struct gti_point {
    size_t name_length; /* 0 for a time */
    uint64_t ends, after_ns;
} gti_point;

bool gti_read_point(const char *text, gti_point *);

/* Before the pool opens: reads the variables. */
void gti_skip_begin(void);

/* When the cut is due by gti_now(); UINT64_MAX if no time is awaited. */
uint64_t gti_skip_due_ns(void);

/* Hold no lock. */
void gti_skip_if_due(void);

#endif
