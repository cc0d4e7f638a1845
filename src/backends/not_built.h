/* A backend whose headers were missing, so that "not built" differs from "unknown". */
#ifndef GTI_NOT_BUILT_H
#define GTI_NOT_BUILT_H

#include "core/backend.h"

#define GTI_NOT_BUILT(api_, measure_, id_, flags_, headers)                                        \
    static bool load_##measure_(gti_failure *failure) {                                            \
        return gti_fail(failure, GPUTIME_ERROR_NOT_BUILT, GPUTIME_DROP_REFUSED,                    \
                        #api_ " " #measure_ " was not built: rebuild gputime with " headers);      \
    }                                                                                              \
    static bool prepare_##measure_(void *region, const gti_request *request, gti_place *place,     \
                                   gti_failure *failure) {                                         \
        (void)region, (void)request, (void)place;                                                  \
        return load_##measure_(failure);                                                           \
    }                                                                                              \
    const gti_backend gti_##api_##_##measure_ = {.id = (id_),                                      \
                                                 .flags = (flags_),                                \
                                                 .api = &gti_##api_##_api,                         \
                                                 .measure = #measure_,                             \
                                                 .name = #api_ " " #measure_,                      \
                                                 .load = load_##measure_,                          \
                                                 .prepare = prepare_##measure_}

#endif
