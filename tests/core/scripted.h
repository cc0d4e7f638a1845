/* A backend whose regions do what a test tells them to. It aborts if the core breaks the contract.
 */
#ifndef SCRIPTED_H
#define SCRIPTED_H

#include <gputime/gputime.h>
#include <stdatomic.h>

enum { SCRIPTED_API = 1 << 8, SCRIPTED_BACKEND = 100, SCRIPTED_FLAG = 2 };
enum { SCRIPTED_DRIVER_CODE = 42, SCRIPTED_DEVICES = 2 };

typedef enum scripted_step { NOWHERE, IN_PREPARE, IN_BEGIN, IN_END, IN_POLL } scripted_step;

/* A captured region gives one result for each launch. */
typedef struct scripted_graph {
    _Atomic uint64_t launches;
    _Atomic uint64_t overwritten; /* so many of the first launches cannot be read any more */
    atomic_bool destroyed;
} scripted_graph;

/* What one region does; copied at its start. Zeroed, it takes no time and is ready when polled. */
typedef struct script {
    uint64_t ns;
    bool real_time;    /* it also takes as long as it is open */
    atomic_bool *gate; /* if set, the region stays in flight until this is true */
    bool needs_submit; /* it stays in flight until the core submits */
    scripted_step fails;
    gputime_drop drop; /* why; GPUTIME_DROP_DRIVER if not set */
    scripted_graph *graph;
    int device;
    uintptr_t queue;
} script;

static inline gputime_stream scripted_stream(const script *plan) {
    return (gputime_stream){.backend = SCRIPTED_BACKEND, .handle = (void *)plan};
}
#define SCRIPTED(...) scripted_stream(&(script){__VA_ARGS__})

typedef struct scripted_driver {
    atomic_bool missing;  /* makes loading fail */
    _Atomic int64_t held; /* regions prepared and not released */
    _Atomic int64_t kept; /* regions used and not disposed of */
    _Atomic uint64_t polls, submits, waiters;
    void (*_Atomic on_poll)(void);
} scripted_driver;

extern scripted_driver scripted;

#endif
