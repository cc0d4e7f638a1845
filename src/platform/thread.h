/* Threads: telling them apart, starting them, and their ends.
 *
 * Thread-local data has the default model. The faster "initial-exec" draws on a small reserve, and
 * once that is used up no further plug-in loads. */
#ifndef GTI_THREAD_H
#define GTI_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Keeps a rare step, and the registers and stack that it needs, out of a start or a stop. */
#define GTI_RARE __attribute__((cold, noinline))

/* Starts at 1 and is higher in each forked child. */
extern unsigned gti_generation;

/* Tells living threads apart, and stays the same in a forked child; and who made the last fork. */
uintptr_t gti_thread_self(void);
extern uintptr_t gti_forker;

/* The kernel's id of this thread, and its name. */
uint32_t gti_thread_id(void);
void gti_thread_name(char name[static 16]);

/* Puts off a cancellation of this thread until after the block. It belongs around whatever may
 * reach a cancellation point, as files and drivers do, with a lock held or a change half made. */
int gti_defer_cancellation(void);
void gti_allow_cancellation(const int *before);
#define GTI_DEFER_CANCELLATION                                                                     \
    const int cancellation_ __attribute__((cleanup(gti_allow_cancellation), unused)) =             \
        gti_defer_cancellation()

/* Inside such a block, with no lock held: lets a cancellation that was put off take effect. */
void gti_cancellation_point(const int *before);

/* Starts a thread that takes none of the program's signals. */
bool gti_start_thread(pthread_t *, void *(*run)(void *), void *argument);

/* Runs `finish(hook)` when the calling thread ends. The hook must last until then. By then, as in
 * an exit handler, a driver's thread_local objects are destroyed, so it should not call one. It
 * never runs if pthread keys are scarce, which must cost only memory. */
typedef struct gti_thread_hook {
    void (*finish)(struct gti_thread_hook *);
    struct gti_thread_hook *next;
} gti_thread_hook;
void gti_at_thread_end(gti_thread_hook *);

#endif
