#include "core/interception.h"

#include <stdatomic.h>

static const gti_saver *saver;

void gti_set_saver(const gti_saver *given) {
    saver = given;
}

const gti_api *const *gti_inject(int release) {
    if (saver && release != GTI_RELEASE)
        gti_intercepted_note("a process",
                             "it loads another release of libgputime than the command's");
    return saver && release == GTI_RELEASE ? gti_apis : NULL;
}

void gti_intercepted_join(gti_source *source) {
    saver->join(source);
}

void gti_intercepted_note(const char *what, const char *why) {
    char line[1000];
    (void)snprintf(line, sizeof line, "%s was not timed: %s", what, why);
    saver->note(line);
}

gti_failure gti_intercepted_ended(void) {
    static atomic_flag noted = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&noted))
        gti_intercepted_note("some work",
                             "its process exited without waiting for it (context_lost)");
    return (gti_failure){.status = GPUTIME_ERROR_NO_RESULT,
                         .drop = GPUTIME_DROP_CONTEXT_LOST,
                         .what = "the process ended before the command did"};
}

bool gti_is_intercepted(void) {
    return saver != NULL;
}
