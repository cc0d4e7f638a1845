/* Who is writing: this process, and this copy of the library within it. */
#include "platform/thread.h"
#include "report/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_COPIES = 10000 };

/* MPI's own variables come first: under mpirun inside a job, Slurm's counts nodes. */
static int64_t own_rank(void) {
    static const char *const names[] = {
        "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
        "PALS_RANKID",          "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        size_t digits = value ? strspn(value, "0123456789") : 0;
        if (digits > 0 && digits < 19 && !value[digits])
            return strtoll(value, NULL, 10);
    }
    return -1;
}

gti_origin gti_own_origin(char host[static GTI_HOST_SIZE]) {
    if (gethostname(host, GTI_HOST_SIZE) != 0)
        host[0] = '\0';
    return (gti_origin){.program = program_invocation_short_name,
                        .host = host,
                        .pid = getpid(),
                        .rank = own_rank(),
                        .processes = 1};
}

int gti_expand_name(const char *pattern, char name[static PATH_MAX]) {
    char host[GTI_HOST_SIZE];
    gti_origin origin = gti_own_origin(host);
    size_t used = 0;
    for (const char *at = pattern; *at; at++) {
        char cell[GTI_CELL_SIZE] = {*at};
        const char *piece = cell;
        if (*at == '%') {
            at++;
            if (*at == 'p')
                gti_format_count(cell, (uint64_t)origin.pid);
            else if (*at == 'r')
                gti_format_count(cell, origin.rank < 0 ? 0 : (uint64_t)origin.rank);
            else if (*at == 'h')
                piece = host;
            else if (*at != '%')
                return EINVAL;
        }
        if (used + strlen(piece) >= PATH_MAX)
            return ENAMETOOLONG;
        used = (size_t)(stpcpy(name + used, piece) - name);
    }
    return used ? 0 : EINVAL;
}

/* The name for the `copy`th writer, from 1: "run.json", "run.2.json". */
static int name_beside(const char *file, unsigned copy, char name[static PATH_MAX]) {
    const char *base = basename(file);
    const char *dot = strrchr(base, '.');
    if (!dot || dot == base)
        dot = base + strlen(base);
    int length = copy == 1
                     ? snprintf(name, PATH_MAX, "%s", file)
                     : snprintf(name, PATH_MAX, "%.*s.%u%s", (int)(dot - file), file, copy, dot);
    return length < PATH_MAX ? 0 : ENAMETOOLONG;
}

/* Reserves a key for this copy of the library; false if another copy has it.
 * Static copies share no symbol, but they share /proc/self. Each opens a file there for itself and
 * locks the byte that a key hashes to; nothing is written, and the locks end with the process. */
static bool reserve_key(const char *key) {
    static int descriptor;
    static unsigned opened_in;
    static struct stat opened;
    if (opened_in != gti_generation || !gti_is_open_on(descriptor, &opened)) {
        descriptor = open("/proc/self/comm", O_WRONLY | O_CLOEXEC);
        fstat(descriptor, &opened);
        opened_in = gti_generation;
    }
    uint64_t hash = 0; /* not the tree's, which may differ between releases */
    for (; *key; key++)
        hash = (hash * 257 + (unsigned char)*key) % INT32_MAX;
    struct flock byte = {.l_type = F_WRLCK, .l_start = (off_t)hash, .l_len = 1};
    return fcntl(descriptor, F_OFD_SETLK, &byte) == 0 || errno != EAGAIN;
}

int gti_make_absolute(char file[static PATH_MAX]) {
    char whole[PATH_MAX];
    if (*file == '/')
        return 0;
    if (!getcwd(whole, sizeof whole))
        return errno;
    if (strlen(whole) + 1 + strlen(file) >= sizeof whole)
        return ENAMETOOLONG;
    stpcpy(stpcpy(whole + strlen(whole), "/"), file);
    stpcpy(file, whole);
    return 0;
}

int gti_claim_name(const char *file, unsigned *copy, char name[static PATH_MAX]) {
    for (; *copy < MOST_COPIES; ++*copy) {
        int error = name_beside(file, *copy, name);
        if (error || gti_is_stream(name) || reserve_key(name))
            return error;
    }
    return EEXIST;
}

unsigned gti_own_copy(void) {
    char key[GTI_CELL_SIZE];
    unsigned copy = 1;
    while (!reserve_key(gti_format_count(key, copy)))
        copy++;
    return copy;
}
