/* The calls that may be the pool's first use. Being here, they also bring the rest of this folder
 * into a program that links the static library. */
#include "runtime/start.h"

#include "core/pool.h"
#include "platform/library.h"
#include "platform/lock.h"

#undef gputime_push

GTI_RARE static void open_pool(void) {
    GTI_DEFER_CANCELLATION;
    gti_pin_library();
    gti_setup_begin();
    if (!gti_pool_is_open())
        gti_pool_open(gti_on_first_use(), gti_register_exit);
    gti_setup_end();
}

void gti_start(void) {
    if (!gti_pool_is_open())
        open_pool();
}

gputime_status gputime_push(const char *name, gputime_stream stream) {
    gti_start();
    return gti_pool_push(name, &stream);
}

uint64_t gputime_open_scope_(const char *name, gputime_stream stream) {
    gti_start();
    return gti_pool_open_scope(name, &stream);
}

gputime_timer *gputime_get(const char *name) {
    gti_start();
    return gti_pool_get(name);
}

void gputime_set_enabled(bool enabled) {
    gti_start();
    gti_pool_set_enabled(enabled);
}

bool gputime_is_enabled(void) {
    gti_start();
    return gti_pool_is_enabled();
}
