/* Reading the library's variables, and telling the user what is wrong. */
#include "platform/text.h"
#include "report/internal.h"
#include "runtime/run.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

void gti_warn(const char *variable, const char *message) {
    sigset_t before = gti_hold_write_signals();
    int written = fprintf(stderr, "gputime: %s%s%s\n", variable, *variable ? ": " : "", message);
    gti_release_write_signals(&before, written < 0 ? errno : 0);
}

/* A privileged program takes no file names from its caller. */
const char *gti_setting(const char *variable) {
    const char *value = secure_getenv(variable);
    return value && *value ? value : NULL;
}

/* 1 for a word that means on, 0 for one that means off, else -1. */
static int as_switch(const char *value) {
    static const char *const words[] = {"off", "on", "0", "1", "false", "true", "no", "yes"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasecmp(value, words[i]) == 0)
            return (int)(i % 2);
    return -1;
}

static void complain_of_value(const char *variable, const char *value, const char *fault) {
    char quoted[GTI_CELL_SIZE];
    char message[GTI_MESSAGE_SIZE];
    gti_warn(variable, gti_print(message, sizeof message, "\"%s\" %s",
                                 gti_quote(quoted, sizeof quoted, value), fault));
}

bool gti_starts_enabled(void) {
    const char *value = gti_setting("GPUTIME");
    int state = value ? as_switch(value) : 1;
    if (state < 0)
        complain_of_value("GPUTIME", value, "is neither \"on\" nor \"off\"; timing stays on");
    return state != 0;
}

const char *gti_file_setting(const char *variable) {
    const char *value = gti_setting(variable);
    int state = value ? as_switch(value) : 0;
    if (state == 1)
        complain_of_value(variable, value, "names no file; give a name such as gputime.json");
    return state < 0 ? value : NULL;
}

void gti_run_note(const char *line) {
    const char *folder = gti_setting(GTI_RUN_DIR);
    char file[PATH_MAX];
    if (!folder || snprintf(file, sizeof file, "%s/" GTI_NOTES_FILE, folder) >= PATH_MAX)
        return;
    int descriptor = open(file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return;
    (void)dprintf(descriptor, "%s\n", line);
    close(descriptor);
}
