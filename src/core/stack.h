/* A thread's stack of named regions, for stack.c and handover.c. */
#ifndef GTI_STACK_H
#define GTI_STACK_H

#include "core/threads.h"

/* What a gputime_enter sets aside until its leave. */
typedef struct gti_frame {
    gputime_timer *top;     /* the innermost pushed timer, or that of the path that was entered */
    uint32_t base;          /* the depth just after the enter; or 0 */
    unsigned skipped;       /* pushes inside the top timer that got none of their own */
    unsigned refused_at;    /* the outermost of them that was refused, counted from 1; or 0 */
    unsigned failed_enters; /* those that got no frame of their own */
} gti_frame;

typedef struct gti_stack {
    gti_frame frame;
    gti_thread *thread;
    gti_actor *actor;
    uint32_t depth;   /* pushes and enters that await their ends */
    unsigned pushing; /* the program may be called, and must not free the timers in hand */
} gti_stack;

static inline void gti_stack_set_top(gti_stack *stack, gputime_timer *top) {
    stack->frame.top = top;
    atomic_store_explicit(&stack->actor->inside, top != NULL, memory_order_relaxed);
}

/* ---- stack.c ---- */

/* The calling thread's. */
gti_stack *gti_own_stack(void);

/* Gives the stack its thread and actor, if it has none; false if memory ran out. */
bool gti_stack_join(gti_stack *);

/* This thread's timer of a name, and of all the names of a path, beneath one of its timers or at
 * the top; NULL, with the failure, past a limit. They last until gti_stack_shed or a push. */
gputime_timer *gti_stack_look_up(gti_stack *, gputime_timer *parent, const char *name,
                                 gti_failure *);
gputime_timer *gti_stack_timer_of(gti_stack *, gputime_timer *parent, const gti_node *path,
                                  gti_failure *);

/* Ends the pushes and enters above a depth. Their regions are drops, for the reason given. */
void gti_stack_unwind(gti_stack *, uint32_t depth, const char *why);

/* ---- handover.c ---- */

/* Ends the innermost enter, in which nothing is pushed. */
void gti_stack_leave(gti_stack *);

#endif
