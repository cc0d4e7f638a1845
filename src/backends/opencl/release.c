#include "backends/opencl/release.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct object {
    void *handle;
    bool is_queue;
} object;

enum {
    NEAR = 8, /* most stops need no more */
    MOST_KEPT = 8192
};

typedef struct overflow {
    size_t capacity;
    object items[];
} overflow;

typedef struct list {
    size_t count;
    object near[NEAR];
    overflow *far;
} list;

/* The last that a thread emptied, so that a steady loop allocates nothing. */
static _Atomic(overflow *) spare;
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
    if (!own->far)
        own->far = atomic_exchange(&spare, NULL);
    if (!own->far || own->count == NEAR + own->far->capacity) {
        size_t capacity = 2 * own->count;
        overflow *far = realloc(own->far, sizeof *far + capacity * sizeof(object));
        if (!far) { /* a leak would make the shortage worse */
            release(what);
            return;
        }
        far->capacity = capacity;
        own->far = far;
    }
    own->far->items[own->count++ - NEAR] = what;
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
    overflow *far = own->far;
    object what = far->items[--own->count - NEAR];
    if (own->count == NEAR) {
        own->far = NULL;
        free(far->capacity > MOST_KEPT ? far : atomic_exchange(&spare, far));
    }
    return what;
}

/* Each leaves the list before its release, from which a destructor may come back here. */
void gti_cl_tidy(void) {
    list *own = find_own();
    while (own->count)
        release(own->count > NEAR ? take_far(own) : own->near[--own->count]);
}
