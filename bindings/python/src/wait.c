/* A wait that Ctrl-C can end. A loop of short waits would never end while other threads go on
 * closing regions, so one long wait runs on a thread that can be cancelled. */
#include "module.h"

#include <pthread.h>
#include <time.h>

enum { SLICE_MS = 20, NS_PER_MS = 1000000, NS_PER_S = 1000000000 };

typedef struct waiting {
    gputime_timer *timer;
    double timeout_ms;
    gputime_status status;
    char message[1024];
} waiting;

/* Needs no GIL. */
static void *wait_once(void *user) {
    waiting *wait = user;
    wait->status = wait->timer ? gputime_wait(wait->timer, wait->timeout_ms)
                               : gputime_wait_all(wait->timeout_ms);
    if (wait->status < 0)
        (void)snprintf(wait->message, sizeof wait->message, "%s", gputime_last_error());
    return NULL;
}

static bool join_within_a_slice(pthread_t thread) {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_nsec += (long)SLICE_MS * NS_PER_MS;
    end.tv_sec += end.tv_nsec / NS_PER_S;
    end.tv_nsec %= NS_PER_S;
    PyThreadState *state = PyEval_SaveThread();
    int error = pthread_timedjoin_np(thread, NULL, &end);
    PyEval_RestoreThread(state);
    return !error;
}

static bool wait_on_a_thread(waiting *wait) {
    /* On the heap, as the interpreter's end may unwind this thread when it asks for the GIL. */
    waiting *shared = malloc(sizeof *shared);
    pthread_t thread;
    if (shared)
        *shared = *wait;
    if (!shared || pthread_create(&thread, NULL, wait_once, shared) != 0) {
        free(shared);
        gtp_raise(GPUTIME_ERROR_MEMORY, "cannot start a thread to wait on");
        return false;
    }
    bool interrupted = false;
    while (!interrupted && !join_within_a_slice(thread))
        interrupted = PyErr_CheckSignals() != 0;
    if (interrupted) {
        pthread_cancel(thread);
        PyThreadState *state = PyEval_SaveThread();
        pthread_join(thread, NULL);
        PyEval_RestoreThread(state);
    }
    *wait = *shared;
    free(shared);
    return !interrupted;
}

PyObject *gtp_wait(gputime_timer *timer, PyObject *timeout_ms) {
    double limit_ms = timeout_ms == Py_None ? INFINITY : PyFloat_AsDouble(timeout_ms);
    if (PyErr_Occurred())
        return NULL;
    if (!(limit_ms >= 0))
        return gtp_raise(GPUTIME_ERROR_ARGUMENT, "timeout_ms must be None, or 0 or more");
    waiting wait = {.timer = timer, .timeout_ms = limit_ms < SLICE_MS ? limit_ms : SLICE_MS};
    PyThreadState *state = PyEval_SaveThread();
    wait_once(&wait);
    PyEval_RestoreThread(state);
    wait.timeout_ms = limit_ms - wait.timeout_ms;
    if (wait.status == GPUTIME_PENDING && wait.timeout_ms > 0 && !wait_on_a_thread(&wait))
        return NULL;
    return wait.status < 0 ? gtp_raise(wait.status, wait.message)
                           : PyBool_FromLong(wait.status == GPUTIME_OK);
}
