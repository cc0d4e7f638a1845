#include "platform/file.h"

#include "platform/clock.h"
#include "platform/text.h"
#include "platform/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STANDARD_DESCRIPTORS = 3, MOST_LINKS = 40, STDIO_PATIENCE_NS = 20000000 };

/* Closed standard descriptors are plugged meanwhile, since another thread may be printing. */
int gti_open(const char *file, int flags) {
    int plugs[STANDARD_DESCRIPTORS];
    int count = 0;
    for (int standard = 0; standard < STANDARD_DESCRIPTORS; standard++)
        if (fcntl(standard, F_GETFD) < 0)
            plugs[count++] = open("/", O_PATH | O_CLOEXEC);
    int descriptor = open(file, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    int error = errno;
    if (descriptor >= 0 && descriptor < STANDARD_DESCRIPTORS) { /* another thread's plug has gone */
        int low = descriptor;
        descriptor = fcntl(low, F_DUPFD_CLOEXEC, STANDARD_DESCRIPTORS);
        close(low);
    }
    while (count > 0)
        close(plugs[--count]);
    if (descriptor >= 0)
        fcntl(descriptor, F_SETFL, flags);
    errno = error;
    return descriptor;
}

/* Keeps a closed pipe or a limit on file sizes from killing the program. */
static sigset_t hold_write_signals(void) {
    sigset_t held;
    sigset_t before;
    sigemptyset(&held);
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    return before;
}

static void release_write_signals(const sigset_t *before, int error) {
    if (error == EPIPE || error == EFBIG) {
        sigset_t raised;
        sigemptyset(&raised);
        sigaddset(&raised, error == EPIPE ? SIGPIPE : SIGXFSZ);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

int gti_write_all(int descriptor, const char *bytes, size_t length, off_t at) {
    sigset_t before = hold_write_signals();
    int error = 0;
    for (size_t sent = 0; sent < length && !error;) {
        ssize_t done = at < 0 ? write(descriptor, bytes + sent, length - sent)
                              : pwrite(descriptor, bytes + sent, length - sent, at + (off_t)sent);
        if (done >= 0)
            sent += (size_t)done;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            error = errno;
    }
    release_write_signals(&before, error);
    return error;
}

bool gti_is_open_on(int descriptor, const struct stat *file) {
    struct stat open;
    return fstat(descriptor, &open) == 0 && open.st_dev == file->st_dev &&
           open.st_ino == file->st_ino;
}

int gti_standard_descriptor(const char *file) {
    struct stat found;
    if (strcmp(file, "/dev/stderr") == 0) /* by name, as it may be closed */
        return STDERR_FILENO;
    if (strcmp(file, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (stat(file, &found) != 0)
        return -1;
    if (gti_is_open_on(STDOUT_FILENO, &found))
        return STDOUT_FILENO;
    return gti_is_open_on(STDERR_FILENO, &found) ? STDERR_FILENO : -1;
}

bool gti_is_stream(const char *file) {
    struct stat found;
    return gti_standard_descriptor(file) >= 0 ||
           (stat(file, &found) == 0 && !S_ISREG(found.st_mode));
}

static void flush_unless_kept(FILE *stream) {
    for (uint64_t began = gti_now(); ftrylockfile(stream) != 0; gti_back_off(gti_now() - began))
        if (gti_now() - began > STDIO_PATIENCE_NS)
            return;
    sigset_t before = hold_write_signals();
    release_write_signals(&before, fflush(stream) == 0 ? 0 : errno);
    funlockfile(stream);
}

void gti_flush_standard_streams(void) {
    flush_unless_kept(stdout);
    flush_unless_kept(stderr);
}

/* `name`, as seen from the folder that holds `file`. */
static char *beside(const char *file, const char *name) {
    return gti_new_text("%.*s%s", *name == '/' ? 0 : (int)(basename(file) - file), file, name);
}

/* Unlike realpath, this follows a link whose target does not exist yet. */
static char *follow_links(const char *file) {
    char *target = malloc(PATH_MAX);
    char *path = target ? strdup(file) : NULL;
    ssize_t length = 0;
    for (int links = 0; path && (length = readlink(path, target, PATH_MAX - 1)) >= 0; links++) {
        target[length] = '\0';
        char *next = links < MOST_LINKS ? beside(path, target) : NULL;
        free(path);
        path = next;
        errno = links < MOST_LINKS ? ENOMEM : ELOOP;
    }
    free(target);
    return path;
}

char *gti_real_name(const char *file) {
    char *path = follow_links(file);
    char *folder = path ? beside(path, ".") : NULL;
    char *real = folder ? realpath(folder, NULL) : NULL;
    char *name = real ? gti_new_text("%s/%s", real, basename(path)) : NULL;
    free(real);
    free(folder);
    free(path);
    return name;
}

bool gti_is_same_file(const char *file, const char *other) {
    char *one = gti_real_name(file);
    char *two = gti_real_name(other);
    bool same = one && two && strcmp(one, two) == 0;
    free(one);
    free(two);
    return same;
}

static int write_and_close(int descriptor, bool durable, int (*write)(int, void *), void *user) {
    if (descriptor < 0)
        return errno;
    int error = write(descriptor, user);
    if (!error && durable && fsync(descriptor) != 0 && errno != EINVAL)
        error = errno;
    return close(descriptor) == 0 || error ? error : errno;
}

int gti_replace_file(const char *file, bool durable, int (*write)(int descriptor, void *user),
                     void *user) {
    int standard = gti_standard_descriptor(file);
    if (standard >= 0) {
        gti_flush_standard_streams();
        return write(standard, user);
    }
    struct stat old;
    bool exists = stat(file, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return write_and_close(gti_open(file, O_WRONLY), false, write, user);

    char unique[48];
    gti_print(unique, sizeof unique, ".gputime-%" PRIu32 "-%" PRIx64, gti_thread_id(), gti_now());
    char *target = follow_links(file);
    char *draft = target ? beside(target, unique) : NULL;
    int descriptor = draft ? gti_open(draft, O_WRONLY | O_CREAT | O_EXCL) : -1;
    if (descriptor >= 0 && exists)
        fchmod(descriptor, old.st_mode & 0777);
    int error = write_and_close(descriptor, durable, write, user);
    if (descriptor >= 0 && !error && rename(draft, target) != 0)
        error = errno;
    if (descriptor >= 0 && error)
        unlink(draft);
    free(draft);
    free(target);
    return error;
}

int gti_check_replaceable(const char *file) {
    struct stat found;
    if (stat(file, &found) == 0 && S_ISDIR(found.st_mode))
        return EISDIR;
    if (gti_is_stream(file))
        return 0;
    char *target = follow_links(file);
    char *folder = target ? beside(target, ".") : NULL;
    bool named = folder && (access(target, F_OK) == 0 || errno == ENOENT);
    int error = named && access(folder, W_OK) == 0 ? 0 : errno;
    free(folder);
    free(target);
    return error;
}
