/* Parsing takes nearly all the time, so a few threads each read one file. They merge in the files'
 * order, which makes results and messages the same on every run. */
#include "cli/load.h"

#include "cli/commands.h"
#include "cli/inputs.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

/* A larger file is read alone, so that the threads add little memory. */
enum { MOST_THREADS = 4, MOST_BYTES_AHEAD = 1 << 20 };

/* One file, read. */
typedef struct part {
    const char *name;
    bool is_read;
    gti_results results;
    gti_problem problem;
} part;

static void read_part(part *into, const char *name) {
    bool piped = strcmp(name, "-") == 0;
    FILE *file = piped ? stdin : fopen(name, "re");
    into->name = piped ? "standard input" : name;
    into->is_read = file ? gti_results_read(&into->results, file, &into->problem)
                         : gti_refuse(&into->problem, "%s", strerror(errno));
    if (file && !piped)
        (void)fclose(file);
}

static bool merge_part(gti_results *into, part *from) {
    if (from->is_read && from->results.estimated && !into->estimated)
        gti_complain("warning: %s: a row has no histogram, so its distribution is estimated",
                     from->name);
    return (from->is_read &&
            gti_results_merge(into, &from->results, basename(from->name), &from->problem)) ||
           gti_complain("%s: %s", from->name, from->problem.text);
}

typedef struct loader {
    gti_inputs files;
    atomic_size_t taken;
    atomic_bool failed;

    pthread_mutex_t lock;
    pthread_cond_t moved;
    size_t turn; /* the file to merge next; its thread owns the fields below */

    gti_results *into;
    gti_tree processes; /* a set of those that were seen */
    bool warned_of_repeat, warned_of_mixture;
    bool last_was_merged;
} loader;

static void look_for_repeat(loader *load, const part *next) {
    const gti_origin *origin = &next->results.origin;
    char process[GTI_MAX_LABEL + 64];
    if (origin->pid < 0 || load->warned_of_repeat)
        return;
    (void)snprintf(process, sizeof process, "process %" PRId64 " on %s", origin->pid,
                   *origin->host ? origin->host : "an unknown host");
    uint32_t known = load->processes.count;
    if (gti_tree_add(&load->processes, NULL, process, strlen(process)) &&
        load->processes.count == known) {
        gti_complain("warning: %s: an earlier report also comes from %s; both are counted",
                     next->name, process);
        load->warned_of_repeat = true;
    }
}

/* A merge that was saved beside its parts would count them twice. */
static void look_for_mixture(loader *load, const part *next, const gti_input *file) {
    bool is_merged = next->results.ranks > 1;
    if (file->folder && file > load->files.items && file->folder == file[-1].folder &&
        is_merged != load->last_was_merged && !load->warned_of_mixture) {
        gti_complain("warning: %s holds both merged and single reports; all are counted",
                     file->folder);
        load->warned_of_mixture = true;
    }
    load->last_was_merged = is_merged;
}

static bool may_read_ahead(const char *name) {
    struct stat status;
    return strcmp(name, "-") != 0 && stat(name, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size <= MOST_BYTES_AHEAD;
}

static void await_turn(loader *load, size_t index) {
    pthread_mutex_lock(&load->lock);
    while (load->turn != index)
        pthread_cond_wait(&load->moved, &load->lock);
    pthread_mutex_unlock(&load->lock);
}

static void pass_turn(loader *load) {
    pthread_mutex_lock(&load->lock);
    load->turn++;
    pthread_cond_broadcast(&load->moved);
    pthread_mutex_unlock(&load->lock);
}

static void load_in_turn(loader *load, size_t index) {
    const gti_input *file = &load->files.items[index];
    part next = {0};
    if (may_read_ahead(file->name))
        read_part(&next, file->name);
    await_turn(load, index);
    if (!load->failed && !next.name)
        read_part(&next, file->name);
    if (!load->failed && merge_part(load->into, &next)) {
        look_for_repeat(load, &next);
        look_for_mixture(load, &next, file);
    } else {
        load->failed = true;
    }
    pass_turn(load);
    gti_results_free(&next.results);
}

static void *load_files(void *user) {
    loader *load = user;
    for (size_t index = 0; !load->failed && (index = load->taken++) < load->files.count;)
        load_in_turn(load, index);
    return NULL;
}

static void load_on_threads(loader *load) {
    cpu_set_t allowed;
    int processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    pthread_t helpers[MOST_THREADS - 1];
    size_t count = 0;
    while (count + 1 < MOST_THREADS && count + 1 < (size_t)processors &&
           count + 1 < load->files.count &&
           pthread_create(&helpers[count], NULL, load_files, load) == 0)
        count++;
    load_files(load);
    while (count > 0)
        pthread_join(helpers[--count], NULL);
}

bool gti_load_reports(gti_results *into, char *const *names, size_t count) {
    loader load = {
        .lock = PTHREAD_MUTEX_INITIALIZER, .moved = PTHREAD_COND_INITIALIZER, .into = into};
    for (size_t i = 0; i < count && !load.failed; i++)
        load.failed = !gti_inputs_add(&load.files, names[i]);
    into->join_devices |= load.files.count > 1;
    load_on_threads(&load);
    gti_tree_free(&load.processes);
    gti_inputs_free(&load.files);
    return !load.failed;
}
