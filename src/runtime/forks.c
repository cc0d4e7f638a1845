#include "runtime/forks.h"

#include "core/pool.h"
#include "platform/clock.h"
#include "platform/lock.h"
#include "platform/process.h"
#include "runtime/run.h"
#include "runtime/save.h"
#include "runtime/tracing.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PARENTS_LEAVE_NS = 100000000 };

static gti_lock lock = {.level = GTI_LEVEL_LEAF};
static unsigned holder_in;   /* a generation */
static unsigned lacking_in;  /* likewise */
static atomic_uint *reports; /* by those who forked; in memory that the whole family shares */
static struct {
    pid_t holder, session, forker, forkers_parent;
    unsigned reports;
} at_fork;

void gti_found_family(void) {
    holder_in = gti_generation;
}

static void before_fork(void) {
    if (!gti_pool_is_open())
        return;
    int programs_errno = errno;
    gti_flush_traces();
    gti_acquire(&lock);
    if (!reports && holder_in == gti_generation) {
        void *shared =
            mmap(NULL, sizeof *reports, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        reports = shared == MAP_FAILED ? NULL : shared;
    }
    if (at_fork.forker != getpid())
        at_fork.forkers_parent = at_fork.forker;
    at_fork.forker = getpid();
    if (reports && holder_in == gti_generation) {
        at_fork.holder = getpid();
        at_fork.session = getsid(0);
        at_fork.reports = atomic_load(reports);
    }
    gti_release(&lock);
    errno = programs_errno;
}

/* After the platform's handlers, so that this one runs before they take their lock. */
__attribute__((constructor(102))) static void watch_forks(void) {
    pthread_atfork(before_fork, NULL, NULL);
}

bool gti_is_daemon(void) {
    gti_acquire(&lock);
    bool is_daemon = reports && at_fork.holder != getpid() && at_fork.session != getsid(0);
    gti_release(&lock);
    return is_daemon;
}

/* Hold the lock. */
static bool may_inherit(void) {
    return reports && holder_in != gti_generation && atomic_load(reports) == at_fork.reports;
}

bool gti_settle_inheritance(bool at_exit) {
    uint64_t patience_ns = at_exit && gti_is_daemon() ? PARENTS_LEAVE_NS : 0;
    gti_acquire(&lock);
    bool inherits = false;
    pid_t parent = at_fork.forker == getpid() ? at_fork.forkers_parent : at_fork.forker;
    for (uint64_t began = gti_now(); may_inherit(); gti_back_off(gti_now() - began)) {
        unsigned expected = at_fork.reports;
        inherits = gti_has_ended(at_fork.holder) && gti_has_ended(parent) &&
                   atomic_compare_exchange_strong(reports, &expected, expected + 1);
        if (inherits)
            holder_in = gti_generation;
        if (gti_now() - began >= patience_ns)
            break;
    }
    bool holds = holder_in == gti_generation;
    if (inherits && gti_run_is_open()) /* the command may have some of it from a save on the way */
        lacking_in = gti_generation;
    gti_release(&lock);
    if (inherits && !gti_run_is_open())
        gti_pool_inherit();
    return holds;
}

void gti_count_report(const gti_tree *snapshot) {
    gti_acquire(&lock);
    bool is_middle = at_fork.forker == getpid() && !gti_is_blank(snapshot);
    if (reports && (holder_in == gti_generation || is_middle))
        atomic_fetch_add(reports, 1);
    gti_release(&lock);
}

bool gti_lacks_inheritance(void) {
    gti_acquire(&lock);
    bool lacks = lacking_in == gti_generation;
    gti_release(&lock);
    return lacks;
}
