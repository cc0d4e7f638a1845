/* Sampling: which pushed regions are measured.
 *
 * A region that is sure to be measured leaves those inside it to draw for themselves. One that has
 * drawn passes its lot on to all inside it. */
#ifndef GTI_SAMPLING_H
#define GTI_SAMPLING_H

#include "core/tree.h"

#include <stdatomic.h>

typedef enum gti_lot { GTI_SURE, GTI_DRAWN, GTI_PASSED_OVER } gti_lot;

/* How many calls are skipped for each one that is drawn; 0 while sampling is off. */
extern _Atomic uint32_t gti_skips_per_draw;

static inline uint32_t gti_sampling(void) {
    return atomic_load_explicit(&gti_skips_per_draw, memory_order_relaxed);
}

static inline void gti_set_sampling(uint32_t one_in) {
    atomic_store(&gti_skips_per_draw, one_in - 1);
}

/* Lets a path warm up again. */
static inline void gti_path_cool(gti_node *path) {
    atomic_store(&path->sure_calls, 0);
    atomic_store(&path->is_frequent, false);
}

#endif
