/* The report that a user asks for at exit, and which process of a family writes it where. */
#include "core/pool.h"
#include "platform/file.h"
#include "platform/lock.h"
#include "platform/process.h"
#include "runtime/exit.h"
#include "runtime/forks.h"
#include "runtime/save.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct wish {
    char *file;
    unsigned generation; /* of the process that asked */
    bool is_ancestors;   /* an earlier generation asked for the same file */
    int error;           /* what has been said already */
} wish;

static gti_lock lock = {.level = GTI_LEVEL_OUTPUT + 1};
static wish wanted;

static wish exchange(wish next) {
    gti_acquire(&lock);
    wish last = wanted;
    next.is_ancestors = next.file && last.file && gti_is_same_file(next.file, last.file) &&
                        (last.is_ancestors || last.generation != gti_generation);
    wanted = next;
    gti_release(&lock);
    return last;
}

gputime_status gti_want_exit_report(const char *destination, bool insist,
                                    char message[static GTI_MESSAGE_SIZE]) {
    wish next = {.generation = gti_generation};
    gputime_status status = GPUTIME_OK;
    if (destination) {
        char *file = NULL;
        status = gti_resolve(destination, GTI_REPORT, &file, message);
        if (status != GPUTIME_OK)
            return status;
        next.file = gti_claim_file(file, GTI_REPORT, &(unsigned){1});
        next.error = next.file ? gti_check_replaceable(next.file) : errno;
        if (next.error)
            status = gti_file_failure(message, GTI_REPORT, file, next.error);
        free(file);
    }
    if (status == GPUTIME_OK || insist) {
        gti_announce_exit_report(next.file);
        next = exchange(next);
    }
    free(next.file);
    return status;
}

bool gti_exit_report_is_due(void) {
    gti_acquire(&lock);
    wish now = wanted;
    gti_release(&lock);
    return now.file &&
           (gti_settle_inheritance(true) || now.generation == gti_generation || gti_is_daemon());
}

void gti_write_exit_report(const gti_tree *snapshot) {
    wish last = exchange((wish){0});
    if (!last.file)
        return;
    /* A child must not replace its ancestor's report, nor be replaced by it or by a sibling. */
    bool is_guest =
        (last.is_ancestors || last.generation != gti_generation) && !gti_settle_inheritance(false);
    char *beside = is_guest && !gti_is_stream(last.file)
                       ? gti_name_beside(last.file, (unsigned)getpid())
                       : NULL;
    const char *file = beside ? beside : last.file;
    bool is_idle = gti_is_blank(snapshot) && (is_guest || !gti_pool_is_enabled());
    bool partial = gti_lacks_inheritance();
    gti_count_report(snapshot);
    int error = is_idle ? 0 : gti_save_snapshot(file, snapshot, partial);
    if (error && error != last.error) {
        char message[GTI_MESSAGE_SIZE];
        gti_file_failure(message, GTI_REPORT, file, error);
        gti_warn("%s", message);
        if (!gti_is_stream(file)) /* a full disk must not cost the results */
            gti_save_snapshot("/dev/stderr", snapshot, partial);
    }
    free(beside);
    free(last.file);
}
