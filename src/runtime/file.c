/* Files that are replaced whole or not at all. */
#include "platform/clock.h"
#include "platform/text.h"
#include "platform/thread.h"
#include "report/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

gputime_format gti_format_of(const char *file) {
    const char *dot = strrchr(file, '.');
    if (dot && strcasecmp(dot, ".json") == 0)
        return GPUTIME_JSON;
    return dot && strcasecmp(dot, ".csv") == 0 ? GPUTIME_CSV : GPUTIME_TABLE;
}

const char *gti_file_failure(char message[static GTI_MESSAGE_SIZE], const char *what,
                             const char *file, int error) {
    char quoted[GTI_MESSAGE_SIZE - 128];
    return gti_print(message, GTI_MESSAGE_SIZE, "cannot write the %s \"%s\": %s", what,
                     gti_quote(quoted, sizeof quoted, file), strerror(error));
}

gputime_status gti_expand_or_explain(const char *pattern, char name[static PATH_MAX],
                                     char message[static GTI_MESSAGE_SIZE]) {
    int error = gti_expand_name(pattern, name);
    if (!error)
        return GPUTIME_OK;
    const char *cause = *pattern ? "only %p, %h, %r and %% are known" : "it is empty";
    char quoted[GTI_MESSAGE_SIZE - 128];
    gti_print(message, GTI_MESSAGE_SIZE, "bad file name \"%s\": %s",
              gti_quote(quoted, sizeof quoted, pattern),
              error == EINVAL ? cause : "it is too long");
    return GPUTIME_ERROR_ARGUMENT;
}

sigset_t gti_hold_write_signals(void) {
    sigset_t held;
    sigset_t before;
    sigemptyset(&held);
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    return before;
}

void gti_release_write_signals(const sigset_t *before, int error) {
    if (error == EPIPE || error == EFBIG) {
        sigset_t raised;
        sigemptyset(&raised);
        sigaddset(&raised, error == EPIPE ? SIGPIPE : SIGXFSZ);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

bool gti_is_open_on(int descriptor, const struct stat *file) {
    struct stat open;
    return fstat(descriptor, &open) == 0 && open.st_dev == file->st_dev &&
           open.st_ino == file->st_ino;
}

/* The standard stream that goes to this file, or NULL. Replacing it would lose what was printed. */
static FILE *standard_stream(const struct stat *file) {
    if (gti_is_open_on(STDOUT_FILENO, file))
        return stdout;
    return gti_is_open_on(STDERR_FILENO, file) ? stderr : NULL;
}

bool gti_is_stream(const char *file) {
    struct stat found;
    return stat(file, &found) == 0 && (!S_ISREG(found.st_mode) || standard_stream(&found));
}

int gti_open_output(const char *file, int flags) {
    int descriptor = open(file, flags | O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    if (descriptor >= 0)
        fcntl(descriptor, F_SETFL, flags);
    return descriptor;
}

typedef struct content {
    int (*write)(FILE *, const void *user);
    const void *user;
} content;

/* Takes over the descriptor, which may be the result of a failed open. */
static int write_and_close(int descriptor, content what, bool durable) {
    if (descriptor < 0)
        return errno;
    FILE *file = fdopen(descriptor, "w");
    if (!file) {
        close(descriptor);
        return ENOMEM;
    }
    int error = what.write(file, what.user);
    if (!error && (fflush(file) != 0 || (durable && fsync(descriptor) != 0 && errno != EINVAL)))
        error = errno;
    if (fclose(file) != 0 && !error)
        error = errno;
    return error;
}

/* Puts a name in place of the path's last one. */
static int rename_last(char path[static PATH_MAX], const char *name) {
    size_t folder = *name == '/' ? 0 : (size_t)(basename(path) - path);
    if (folder + strlen(name) >= PATH_MAX)
        return ENAMETOOLONG;
    memcpy(path + folder, name, strlen(name) + 1);
    return 0;
}

/* Unlike realpath, this follows a link whose target does not exist yet. */
static int find_target(const char *file, char path[static PATH_MAX]) {
    enum { MOST_LINKS = 40 };
    if (!memccpy(path, file, '\0', PATH_MAX))
        return ENAMETOOLONG;
    for (int links = 0; links < MOST_LINKS; links++) {
        char target[PATH_MAX];
        ssize_t length = readlink(path, target, sizeof target - 1);
        if (length < 0)
            return 0;
        target[length] = '\0';
        if (rename_last(path, target) != 0)
            return ENAMETOOLONG;
    }
    return ELOOP;
}

static int write_and_rename(const char *file, const struct stat *old, content what) {
    char target[PATH_MAX];
    char draft[PATH_MAX];
    char unique[GTI_CELL_SIZE];
    int error = find_target(file, target);
    if (error)
        return error;
    memcpy(draft, target, strlen(target) + 1);
    gti_print(unique, sizeof unique, ".gputime-%" PRIu32 "-%" PRIx64, gti_thread_id(), gti_now());
    if (rename_last(draft, unique) != 0)
        return ENAMETOOLONG;
    int descriptor = gti_open_output(draft, O_CREAT | O_EXCL);
    if (descriptor < 0)
        return errno;
    if (old)
        fchmod(descriptor, old->st_mode & 0777);
    error = write_and_close(descriptor, what, true);
    if (!error && rename(draft, target) != 0)
        error = errno;
    if (error)
        unlink(draft);
    return error;
}

int gti_check_replaceable(const char *file) {
    struct stat found;
    bool exists = stat(file, &found) == 0;
    if (!exists && errno != ENOENT)
        return errno;
    if (exists && S_ISDIR(found.st_mode))
        return EISDIR;
    if (gti_is_stream(file))
        return 0;
    char folder[PATH_MAX];
    int error = find_target(file, folder);
    if (!error)
        error = rename_last(folder, ".");
    return error || access(folder, W_OK) == 0 ? error : errno;
}

int gti_replace_file(const char *file, int (*write)(FILE *, const void *user), const void *user) {
    content what = {write, user};
    struct stat old;
    bool exists = stat(file, &old) == 0;
    FILE *stream = exists ? standard_stream(&old) : NULL;
    sigset_t before = gti_hold_write_signals();
    int error = 0;
    if (stream)
        error = write(stream, user);
    else if (exists && !S_ISREG(old.st_mode))
        error = write_and_close(gti_open_output(file, 0), what, false);
    else
        error = write_and_rename(file, exists ? &old : NULL, what);
    gti_release_write_signals(&before, error);
    return error;
}
