#include "core/registry.h"

#include "core/error.h"
#include "core/pool.h"
#include "platform/lock.h"

#include <string.h>

static _Atomic gti_backend_set used;

const gti_backend *gti_backend_by_id(uint32_t id) {
    for (const gti_api *const *api = gti_apis; *api; api++)
        for (const gti_backend *const *backend = (*api)->backends; *backend; backend++)
            if ((*backend)->id == id)
                return *backend;
    return NULL;
}

const gti_backend *gti_backend_of(const gputime_stream *stream, gti_failure *failure) {
    const gti_backend *backend = gti_backend_by_id(stream->backend);
    if (backend && !(stream->flags & ~backend->flags) && !stream->reserved)
        return backend;
    gti_fail(failure, GPUTIME_ERROR_ARGUMENT, GPUTIME_DROP_NONE,
             backend ? "the stream has an unknown flag" : "the stream has an unknown backend id");
    return NULL;
}

bool gti_load_any(unsigned apis) {
    unsigned known = 0;
    for (const gti_api *const *api = gti_apis; *api; api++)
        known |= (*api)->bit;
    if (!apis || (apis & ~known)) {
        gti_raise(GPUTIME_ERROR_ARGUMENT,
                  "%#x is not a set of GPUTIME_HOST, GPUTIME_CUDA and GPUTIME_OPENCL", apis);
        return false;
    }
    char reasons[768] = "";
    gti_failure failure = {0};
    for (const gti_api *const *api = gti_apis; *api; api++) {
        if (!(apis & (*api)->bit))
            continue;
        const gti_backend *first = (*api)->backends[0];
        size_t length = strlen(reasons);
        gti_failure met;
        if (!first->load || first->load(&met))
            return true;
        (void)snprintf(reasons + length, sizeof reasons - length, "%s%s", length ? "; " : "",
                       met.what);
        if (!length || failure.status == GPUTIME_ERROR_NOT_BUILT)
            failure = met;
    }
    failure.what = reasons;
    failure.drop = GPUTIME_DROP_NONE;
    gti_raise_failure(NULL, &failure);
    return false;
}

gti_backend_set gti_note_use(const gti_backend *backend) {
    gti_backend_set set = gti_set_of(backend);
    if (!(atomic_load(&used) & set) && !(atomic_fetch_or(&used, set) & set))
        gti_pool_driver_started();
    return set;
}

gti_backend_set gti_backends_used(void) {
    return atomic_load(&used);
}

void gti_submit(gti_backend_set set, bool exiting) {
    gti_check_unlocked();
    for (const gti_api *const *api = gti_apis; *api; api++)
        for (const gti_backend *const *backend = (*api)->backends; *backend; backend++)
            if ((set & gti_set_of(*backend)) && (*backend)->submit)
                (*backend)->submit(exiting);
}

void gti_tidy(void) {
    gti_check_unlocked();
    for (const gti_api *const *api = gti_apis; *api; api++)
        if ((*api)->tidy)
            (*api)->tidy();
}

void gti_trim(void) {
    gti_tidy();
    for (const gti_api *const *api = gti_apis; *api; api++)
        if ((*api)->trim)
            (*api)->trim();
}
