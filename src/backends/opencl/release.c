#include "backends/opencl/release.h"

#include <stdlib.h>

typedef struct object {
    void *handle;
    bool is_queue;
} object;

enum { NEAR = 8 }; /* most stops need no more, and so no allocation */

typedef struct list {
    size_t count, far_capacity;
    object near[NEAR], *far;
} list;

static _Thread_local list this_threads;

static inline list *find_own(void) {
    list *own = &this_threads;
    __asm__("" : "+r"(own)); /* or the compiler looks it up again after each call */
    return own;
}

static void release(object what) {
    if (what.is_queue)
        gti_cl.clReleaseCommandQueue(what.handle);
    else
        gti_cl.clReleaseEvent(what.handle);
}

__attribute__((noinline)) static void add_far(list *own, object what) {
    if (own->count == NEAR + own->far_capacity) {
        size_t capacity = 2 * own->count;
        object *far = realloc(own->far, capacity * sizeof *far);
        if (!far) { /* a leak would make the shortage worse */
            release(what);
            return;
        }
        own->far = far;
        own->far_capacity = capacity;
    }
    own->far[own->count++ - NEAR] = what;
}

static inline void add(object what) {
    list *own = find_own();
    if (own->count < NEAR)
        own->near[own->count++] = what;
    else
        add_far(own, what);
}

void gti_cl_put_off_event(cl_event event) {
    add((object){event, false});
}

void gti_cl_put_off_queue(cl_command_queue queue) {
    add((object){queue, true});
}

__attribute__((noinline)) static object take_far(list *own) {
    object what = own->far[--own->count - NEAR];
    if (own->count == NEAR) {
        free(own->far);
        own->far = NULL;
        own->far_capacity = 0;
    }
    return what;
}

/* Each leaves the list before its release, from which a destructor may come back here. */
void gti_cl_tidy(void) {
    list *own = find_own();
    while (own->count)
        release(own->count > NEAR ? take_far(own) : own->near[--own->count]);
}
