#include "cli/inputs.h"

#include "cli/commands.h"
#include "platform/file.h"
#include "report/report.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool add_file(gti_inputs *files, const char *name, const char *folder) {
    if (files->count == files->capacity) {
        size_t capacity = 2 * files->capacity + 16;
        gti_input *items = reallocarray(files->items, capacity, sizeof *items);
        if (!items)
            return gti_complain("out of memory");
        files->items = items;
        files->capacity = capacity;
    }
    files->items[files->count] = (gti_input){strdup(name), folder};
    return files->items[files->count++].name || gti_complain("out of memory");
}

static int is_named_as_report(const struct dirent *entry) {
    return entry->d_name[0] != '.' && gti_format_of_file(entry->d_name)->id == GPUTIME_JSON;
}

/* A folder may hold the file that the shell has just made for our output, or a pipe that nobody
 * will write to. What cannot be examined is left for the reader to explain. */
static bool is_left_out(const char *file) {
    struct stat status;
    if (stat(file, &status) != 0)
        return false;
    return !S_ISREG(status.st_mode) || gti_is_open_on(STDOUT_FILENO, &status);
}

static bool add_folder(gti_inputs *files, const char *folder) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_named_as_report, versionsort);
    if (count < 0)
        return gti_complain("%s: %s", folder, strerror(errno));
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    size_t before = files->count;
    bool added = true;
    for (int i = 0; i < count; i++) {
        char file[PATH_MAX + sizeof entries[i]->d_name];
        (void)snprintf(file, sizeof file, "%s%s%s", folder, separator, entries[i]->d_name);
        added = added && (is_left_out(file) || add_file(files, file, folder));
        free(entries[i]);
    }
    free((void *)entries);
    return added &&
           (files->count > before || gti_complain("%s: the folder holds no .json file", folder));
}

bool gti_inputs_add(gti_inputs *files, const char *name) {
    struct stat status;
    bool is_folder = stat(name, &status) == 0 && S_ISDIR(status.st_mode);
    return is_folder ? add_folder(files, name) : add_file(files, name, NULL);
}

void gti_inputs_free(gti_inputs *files) {
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].name);
    free(files->items);
    *files = (gti_inputs){0};
}
