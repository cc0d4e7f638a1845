#include "backends/opencl/release.h"

#include <stdlib.h>

typedef struct object {
    void *handle;
    bool is_queue;
} object;

enum { NEAR = 8 }; /* most stops need no more, and so no allocation */

static _Thread_local struct {
    size_t count, far_capacity;
    object near[NEAR], *far;
} put_off;

static void release(object what) {
    if (what.is_queue)
        gti_cl.clReleaseCommandQueue(what.handle);
    else
        gti_cl.clReleaseEvent(what.handle);
}

__attribute__((noinline)) static void add_far(object what) {
    if (put_off.count == NEAR + put_off.far_capacity) {
        size_t capacity = 2 * put_off.count;
        object *far = realloc(put_off.far, capacity * sizeof *far);
        if (!far) { /* a leak would make the shortage worse */
            release(what);
            return;
        }
        put_off.far = far;
        put_off.far_capacity = capacity;
    }
    put_off.far[put_off.count++ - NEAR] = what;
}

static inline void add(object what) {
    if (put_off.count < NEAR)
        put_off.near[put_off.count++] = what;
    else
        add_far(what);
}

void gti_cl_put_off_event(cl_event event) {
    add((object){event, false});
}

void gti_cl_put_off_queue(cl_command_queue queue) {
    add((object){queue, true});
}

__attribute__((noinline)) static object take_far(void) {
    object what = put_off.far[--put_off.count - NEAR];
    if (put_off.count == NEAR) {
        free(put_off.far);
        put_off.far = NULL;
        put_off.far_capacity = 0;
    }
    return what;
}

/* Each leaves the list before its release, from which a destructor may come back here. */
void gti_cl_tidy(void) {
    while (put_off.count)
        release(put_off.count > NEAR ? take_far() : put_off.near[--put_off.count]);
}
