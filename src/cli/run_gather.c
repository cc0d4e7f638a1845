/* Putting together what the processes of a run left in its folder. */
#include "cli/run.h"

#include "core/interception.h"
#include "runtime/run.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The C++ runtime's. NOLINTNEXTLINE(bugprone-reserved-identifier) */
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

/* NULL unless it is a C++ name. Free it. */
static char *demangle(const char *name) {
    char *plain = gti_demangle(__cxa_demangle, name);
    if (!plain || strlen(plain) <= GTI_MAX_NAME)
        return plain;
    free(plain);
    return NULL;
}

/* Visits the files with this ending, in the order of their names. False if any visit failed. */
static bool each_file(const char *folder, const char *ending,
                      bool (*visit)(FILE *, const char *path, void *user), void *user) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    bool done = count >= 0 || gti_complain("%s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char path[PATH_MAX];
        if (strlen(name) >= strlen(ending) &&
            strcmp(name + strlen(name) - strlen(ending), ending) == 0 &&
            gti_join_path(path, folder, name)) {
            FILE *file = fopen(path, "re");
            done &= file ? visit(file, path, user) : gti_complain("%s: %s", path, strerror(errno));
            if (file)
                (void)fclose(file);
        }
        free(entries[i]);
    }
    free((void *)entries);
    return done;
}

/* ---- Reports ---- */

static char *plain_name(const gti_node *node) {
    bool is_command = node->depth == 2 && strcmp(node->parent->name, GTI_COMMANDS_PATH) == 0;
    for (const gti_row *row = node->rows; row; row = row->next)
        is_command |= row->key.command;
    return is_command ? demangle(node->name) : NULL;
}

/* Each copy of the library has a file, and those of one process come one after another. */
static void count_process(gti_gathered *gathered, const gti_origin *origin) {
    gathered->processes += origin->pid != gathered->last_pid;
    gathered->last_pid = origin->pid;
    if (origin->partial) {
        gathered->unfinished += origin->pid != gathered->last_unfinished_pid;
        gathered->last_unfinished_pid = origin->pid;
    }
}

static bool add_report(FILE *file, const char *path, void *user) {
    gti_gathered *gathered = user;
    gti_results part = {0};
    gti_problem problem;
    bool added = gti_results_read(&part, file, &problem);
    bool is_wanted = added && !(gathered->only_cut && !part.tree.cut);
    if (is_wanted && (added = gti_results_merge(&gathered->results, &part, "", &problem))) {
        count_process(gathered, &part.origin);
        gathered->uncut += !part.tree.cut && part.tree.count;
    }
    gti_results_free(&part);
    return added || gti_complain("%s: %s", path, problem.text);
}

bool gti_gather_reports(const char *folder, gti_gathered *gathered) {
    gathered->results.rename = plain_name;
    bool done = each_file(folder, ".json", add_report, gathered);
    if (!gathered->skipping.is_time || !gathered->results.tree.cut || !gathered->uncut)
        return done;
    /* The time was reached, so a process that ended before it was all start-up. */
    gti_results_free(&gathered->results);
    *gathered = (gti_gathered){.skipping = gathered->skipping, .only_cut = true};
    gathered->results.rename = plain_name;
    return each_file(folder, ".json", add_report, gathered) && done;
}

/* ---- Traces ---- */

typedef struct joining {
    gti_out *out;
    bool has_events;
    char *mangled, *plain; /* the last name, which mostly comes again */
} joining;

/* A mangled name holds nothing that JSON escapes, so it ends at the next quote. */
static void put_event(joining *join, char *event) {
    static const char opening[] = "{\"name\":\"_Z";
    gti_put(join->out, join->has_events ? ",\n" : "\n");
    join->has_events = true;
    char *name = event + strlen("{\"name\":\"");
    char *end = strncmp(event, opening, strlen(opening)) == 0 ? name + strcspn(name, "\"\\") : NULL;
    if (!end || *end != '"') {
        gti_put(join->out, event);
        return;
    }
    *end = '\0';
    if (!join->mangled || strcmp(join->mangled, name) != 0) {
        free(join->mangled);
        free(join->plain);
        join->mangled = strdup(name);
        join->plain = demangle(name);
    }
    gti_put(join->out, "{\"name\":");
    gti_put_json(join->out, join->plain ? join->plain : name);
    gti_put(join->out, end + 1);
}

/* A line that a killed process did not finish has no end. */
static bool add_trace(FILE *file, const char *path, void *join) {
    char *line = NULL;
    size_t size = 0;
    for (ssize_t length; (length = getline(&line, &size, file)) > 0;) {
        if (line[0] != '{' || line[length - 1] != '\n')
            continue;
        length -= line[length - 2] == ',' ? 2 : 1;
        line[length] = '\0';
        if (line[length - 1] == '}')
            put_event(join, line);
    }
    free(line);
    return feof(file) || gti_complain("%s: %s", path, strerror(errno));
}

static void put_traces(gti_out *out, const void *folder) {
    joining join = {.out = out};
    gti_put(out, "[");
    if (!each_file(folder, ".trace", add_trace, &join) && !out->error)
        out->error = EIO;
    gti_put(out, "\n]\n");
    free(join.mangled);
    free(join.plain);
}

int gti_gather_traces(const char *folder, const char *file) {
    return gti_save(file, put_traces, folder);
}

/* ---- Notes ---- */

void gti_read_notes(gti_notes *notes) {
    char *line = NULL;
    size_t size = 0;
    clearerr(notes->pipe);
    while (getline(&line, &size, notes->pipe) > 0) {
        int losses = (*line == *GTI_LOSS_MARK) - (*line == *GTI_AMENDS_MARK);
        const char *text = line + (losses != 0);
        notes->losses += losses;
        gti_tree_add(&notes->lines, NULL, text, strcspn(text, "\n"));
    }
    free(line);
}
