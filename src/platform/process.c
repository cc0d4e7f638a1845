#include "platform/process.h"

#include "platform/file.h"
#include "platform/text.h"
#include "platform/thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *gti_setting(const char *variable) {
    const char *value = secure_getenv(variable);
    return value && *value ? value : NULL;
}

void gti_warn(const char *format, ...) {
    char line[640] = "gputime: ";
    size_t lead = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line + lead, sizeof line - lead, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    line[length] = '\n';
    gti_write_all(STDERR_FILENO, line, length + 1, -1);
}

bool gti_wants_colour(int descriptor) {
    const char *terminal = gti_setting("TERM");
    return !gti_setting("NO_COLOR") && !(terminal && strcmp(terminal, "dumb") == 0) &&
           isatty(descriptor);
}

/* The innermost launcher comes first: around torchrun or mpirun, the others count nodes. RANK is a
 * common word, so it needs a witness. */
int64_t gti_own_rank(void) {
    static const struct {
        const char *rank, *witness;
    } launchers[] = {{"RANK", "TORCHELASTIC_RUN_ID"},
                     {"OMPI_COMM_WORLD_RANK", NULL},
                     {"MV2_COMM_WORLD_RANK", NULL},
                     {"PMI_RANK", NULL},
                     {"PMIX_RANK", NULL},
                     {"PALS_RANKID", NULL},
                     {"RANK", "LOCAL_RANK"},
                     {"SLURM_PROCID", NULL},
                     {"RANK", "WORLD_SIZE"}};
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++) {
        const char *value = getenv(launchers[i].rank);
        size_t digits = value ? strspn(value, "0123456789") : 0;
        if (digits > 0 && digits < 19 && !value[digits] &&
            (!launchers[i].witness || getenv(launchers[i].witness)))
            return strtoll(value, NULL, 10);
    }
    return -1;
}

enum { STAT_SIZE = 512 };

/* The bracket after the name in a stat file of /proc, or NULL. */
static const char *read_stat(const char *file, char text[static STAT_SIZE]) {
    int descriptor = gti_open(file, O_RDONLY);
    if (descriptor < 0)
        return NULL;
    ssize_t length = read(descriptor, text, STAT_SIZE - 1);
    close(descriptor);
    text[length > 0 ? length : 0] = '\0';
    return strrchr(text, ')');
}

/* How many threads of a process still run; -1 if that cannot be told. A main thread that has ended
 * stays in the kernel's count, as a zombie. */
static long running_threads(const char *stat_file) {
    enum { FIELDS_FROM_STATE_TO_THREADS = 17 };
    char text[STAT_SIZE];
    const char *name_end = read_stat(stat_file, text);
    const char *field = name_end;
    for (int i = 0; field && i <= FIELDS_FROM_STATE_TO_THREADS; i++)
        field = strchr(field + 1, ' ');
    return field ? strtol(field, NULL, 10) - (name_end[2] == 'Z') : -1;
}

bool gti_has_ended(pid_t process) {
    char file[32];
    return (getpgid(process) < 0 && errno == ESRCH) ||
           running_threads(gti_print(file, sizeof file, "/proc/%d/stat", (int)process)) == 0;
}

bool gti_only_threads_named(const char *name) {
    char text[STAT_SIZE];
    const char *name_end = read_stat("/proc/self/stat", text);
    DIR *threads = name_end && name_end[2] == 'Z' ? opendir("/proc/self/task") : NULL;
    if (!threads)
        return false;
    char bracketed[32];
    gti_print(bracketed, sizeof bracketed, "(%s)", name);
    long named = 0;
    for (const struct dirent *each; (each = readdir(threads));) {
        char file[64];
        gti_print(file, sizeof file, "/proc/self/task/%s/stat", each->d_name);
        named += read_stat(file, text) && strstr(text, bracketed);
    }
    closedir(threads);
    return named == running_threads("/proc/self/stat");
}

/* Static copies share no symbol, and a report is not there to be locked until the exit. But they
 * share /proc/self, so they lock bytes of a file there; nothing is written. Any number of copies
 * hand their locks to one descriptor, marked with O_APPEND. Gives the byte, or -1 if it is taken.
 */
static off_t reserve_byte(off_t at, bool or_a_later) {
    int own = gti_open("/proc/self/comm", O_RDWR);
    if (own < 0)
        return at;
    struct flock byte = {.l_type = F_WRLCK, .l_start = at, .l_len = 1};
    while (fcntl(own, F_OFD_SETLK, &byte) != 0) {
        bool taken = errno == EAGAIN;
        struct flock held = byte;
        if (!taken || !or_a_later || fcntl(own, F_OFD_GETLK, &held) != 0 || !held.l_len) {
            close(own);
            return taken && !or_a_later ? -1 : at;
        }
        byte.l_start = held.l_start + held.l_len;
    }
    byte.l_type = F_RDLCK;
    fcntl(own, F_OFD_SETLK, &byte);
    struct stat file = {0};
    fstat(own, &file);
    for (int other = 0; other < own; other++) {
        /* The flags come first: ThreadSanitizer takes fstat of a stranger's file for a race. */
        bool marked = (fcntl(other, F_GETFL) & (O_ACCMODE | O_APPEND)) == (O_RDWR | O_APPEND);
        if (marked && gti_is_open_on(other, &file) && fcntl(other, F_OFD_SETLK, &byte) == 0) {
            close(own);
            return byte.l_start;
        }
    }
    fcntl(own, F_SETFL, O_APPEND);
    return byte.l_start;
}

/* Copies of release 0.1 do the same, so the file and the hash must stay. */
bool gti_reserve_key(const char *key) {
    uint64_t hash = 0;
    for (; *key; key++)
        hash = (hash * 257 + (unsigned char)*key) % INT32_MAX;
    return reserve_byte((off_t)hash, false) >= 0;
}

unsigned gti_own_copy(void) {
    const off_t past_the_keys = INT32_MAX;
    static atomic_uint copy, numbered_in;
    if (numbered_in != gti_generation)
        copy = (unsigned)(reserve_byte(past_the_keys + 1, true) - past_the_keys);
    numbered_in = gti_generation;
    return copy;
}
