/* Finding backends, and calling them as a set. Hold no lock. */
#ifndef GTI_REGISTRY_H
#define GTI_REGISTRY_H

#include "core/backend.h"

/* A bit for each backend's id. Ids that share one are merely called together. */
typedef uint32_t gti_backend_set;

static inline gti_backend_set gti_set_of(const gti_backend *backend) {
    return 1U << backend->id % 32;
}

/* NULL if there is no such backend. */
const gti_backend *gti_backend_by_id(uint32_t id);

/* The stream's backend; NULL, with the failure, if its id, flags or reserved word are unknown. */
const gti_backend *gti_backend_of(const gputime_stream *, gti_failure *);

/* Whether any of these APIs can be loaded; raises an error if not. */
bool gti_load_any(unsigned apis);

/* Notes that a backend has closed a region, and returns the set that holds just it. */
gti_backend_set gti_note_use(const gti_backend *);

/* Every backend noted so far. */
gti_backend_set gti_backends_used(void);

void gti_submit(gti_backend_set, bool exiting);

/* Call every API's `tidy`, and its `trim` too: one whose starts were all refused or discarded may
 * also hold objects. */
void gti_tidy(void);
void gti_trim(void);

#endif
