/* Timing every command of an unchanged program, for `gputime run`.
 *
 * The command has each API `prepare` the environment so that its driver loads GTI_MODULE. The
 * module only leads to `attach` in the shared library, so that a program which also uses that has
 * one pool. The command, the module and the library are always of one release. */
#ifndef GTI_INTERCEPTION_H
#define GTI_INTERCEPTION_H

#include "core/attribution.h"
#include "core/pool.h"

#define GTI_MODULE "libgputime-inject.so"

/* A program that is about to be started. */
typedef struct gti_launch {
    const char *program, *module;
    const char *folder; /* for files that last as long as the run */
    /* Tells the user, now or after the table. The first returns false. */
    bool (*complain)(const char *format, ...) __attribute__((format(printf, 1, 2)));
    void (*note)(const char *line);
} gti_launch;

typedef struct gti_interception {
    /* In the command: sets the variables that the program inherits. False after a complaint. */
    bool (*prepare)(const gti_launch *);
    /* In the program. What the module hands over is the API's own affair. */
    bool (*attach)(void *handshake);
} gti_interception;

/* gti_apis, for the module; NULL outside `gputime run`, and for another release. */
#define GTI_RELEASE                                                                                \
    (GPUTIME_VERSION_MAJOR * 1000000 + GPUTIME_VERSION_MINOR * 1000 + GPUTIME_VERSION_PATCH)
__attribute__((visibility("default"))) const gti_api *const *gti_inject(int release);

static inline bool gti_attach(unsigned api_bit, void *handshake) {
    const gti_api *const *api = gti_inject(GTI_RELEASE);
    while (api && (*api)->bit != api_bit)
        api++;
    return api && (*api)->interception->attach(handshake);
}

/* ---- For an interception. Any thread. ---- */

/* Whether this process is under `gputime run`. */
bool gti_is_intercepted(void);

typedef struct gti_source {
    void (*collect)(void); /* on the saving thread: records what has finished, without waiting */
    void (*finish)(void);  /* at exit: waits briefly, and records the rest as dropped */
    struct gti_source *next;
    bool joined;
} gti_source;

/* Starts saving in this process, a forked child too. Call it before the first command. */
void gti_intercepted_join(gti_source *);

/* The failure of a command that the process did not stay for, which the user is told of. */
gti_failure gti_intercepted_ended(void);

/* Has the command tell the user why something is missing. */
void gti_intercepted_note(const char *what, const char *why);

/* ---- For the runtime, which sets it when the library is loaded under `gputime run` ---- */

typedef struct gti_saver {
    void (*join)(gti_source *);
    void (*note)(const char *line);
} gti_saver;

void gti_set_saver(const gti_saver *);

#endif
