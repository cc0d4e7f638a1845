#include "support/files.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define ROOT "/tmp/gputime-test-XXXXXX"

static char root[sizeof ROOT];

void *keep(void *memory) {
    static void *volatile kept[1024]; /* reachable, so no leak */
    static size_t count;
    ck_assert(memory && count < LENGTH(kept));
    return kept[count++] = memory;
}

const char *read_text(const char *file) {
    FILE *in = fopen(file, "r");
    ck_assert_msg(in, "there is no %s, only: %s", file, files_here());
    char *text = NULL;
    size_t size = 0;
    bool empty = getdelim(&text, &size, '\0', in) < 0;
    fclose(in);
    keep(text);
    return empty ? "" : text;
}

void write_text(const char *file, const char *text) {
    FILE *out = fopen(file, "w");
    ck_assert(out && fputs(text, out) >= 0 && fclose(out) == 0);
}

json_t *parse_json(const char *text) {
    json_error_t error;
    json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    ck_assert_msg(value, "line %d: %s", error.line, error.text);
    return keep(value);
}

json_t *read_json(const char *file) {
    return parse_json(read_text(file));
}

const char *files_here(void) {
    struct dirent **entries = NULL;
    int count = scandir(".", &entries, NULL, alphasort);
    char *names = keep(calloc((size_t)count + 1, NAME_MAX + 1));
    char *end = names;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[strspn(entries[i]->d_name, ".")])
            end = stpcpy(stpcpy(end, end == names ? "" : " "), entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return names;
}

void assert_holding(const char *text, const char *part, bool expected, const char *file, int line) {
    ck_assert_msg((strstr(text, part) != NULL) == expected, "%s:%d: %s\"%.200s\" in:\n%.3000s",
                  file, line, expected ? "no " : "", part, text);
}

json_t *row_named(const json_t *report, const char *name) {
    size_t i = 0;
    json_t *row = NULL;
    json_array_foreach(json_object_get(report, "regions"), i, row) {
        json_t *path = json_object_get(row, "path");
        if (strcmp(json_string_value(json_array_get(path, json_array_size(path) - 1)), name) == 0)
            return row;
    }
    ck_abort_msg("no row is named %.200s", name);
    return NULL;
}

json_int_t integer_at(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    if (!json_is_integer(value))
        ck_abort_msg("no integer \"%s\"", key);
    return json_integer_value(value);
}

const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void enter_own_folder(void) {
    char folder[sizeof root + 8];
    snprintf(folder, sizeof folder, "%s/XXXXXX", root);
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static void make_root(void) {
    static const char *const variables[] = {
        "GPUTIME",    "GPUTIME_REPORT",   "GPUTIME_TRACE",      "NO_COLOR", "TERM",
        "PMI_RANK",   "PMIX_RANK",        "SLURM_PROCID",       "RANK",     "LOCAL_RANK",
        "WORLD_SIZE", "GPUTIME_INTERVAL", "GPUTIME_TRACE_LIMIT"};
    for (size_t i = 0; i < LENGTH(variables); i++)
        unsetenv(variables[i]);
    stpcpy(root, ROOT);
    ck_assert(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *found, int type, struct FTW *place) {
    (void)found, (void)type, (void)place;
    return remove(path);
}

static void remove_root(void) {
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TCase *add_folder_case(Suite *suite, const char *name) {
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, 120);
    tcase_add_unchecked_fixture(tests, make_root, remove_root);
    tcase_add_checked_fixture(tests, enter_own_folder, NULL);
    suite_add_tcase(suite, tests);
    return tests;
}
