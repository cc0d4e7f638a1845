#include "fixture.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/resource.h>
#include <sys/wait.h>

const gti_device test_devices[2] = {{"Test GPU", 0}, {"Other GPU", 1}};

const char *report_text(const gti_report *report, gputime_format format) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    ck_assert_int_eq(report ? gti_write_report(out, report, gti_format_by_id(format))
                            : gputime_report(out, format),
                     0);
    fclose(out);
    return keep(text);
}

const char *pool_text(gputime_format format) {
    return report_text(NULL, format);
}

const char *fitting_table(const gti_report *report) {
    const char *text = report_text(report, GPUTIME_TABLE);
    int characters = 0;
    for (const char *at = text; *at; at++) {
        characters = *at == '\n' ? 0 : characters + ((*at & 0xc0) != 0x80);
        if (characters > 100 || (*at == ' ' && at[1] == '\n'))
            ck_abort_msg("a line is too long, or ends with a space:\n%.3000s", text);
    }
    return text;
}

const char *line_with(const char *text, const char *part) {
    const char *start = strstr(text, part);
    ck_assert_msg(start, "no \"%s\" in:\n%.2000s", part, text);
    while (start > text && start[-1] != '\n')
        start--;
    return keep(strndup(start, strcspn(start, "\n")));
}

size_t count_of(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}

int run_child(void (*body)(void)) {
    fflush(NULL);
    pid_t child = check_fork();
    if (child == 0) {
        dup2(open("stderr", O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
        body();
        exit(0);
    }
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return status;
}

void limit_file_size(size_t bytes) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes ? bytes : limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
}

void host_region(const char *name) {
    GPUTIME_SCOPE(name, gputime_host());
}

void time_steps(int count) {
    while (count--)
        host_region("step");
}

json_int_t steps_in(const char *pattern) {
    glob_t found;
    ck_assert_msg(glob(pattern, 0, NULL, &found) == 0, "no %s in: %s", pattern, files_here());
    json_int_t steps = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        json_t *report = read_json(found.gl_pathv[i]);
        if (json_array_size(json_object_get(report, "regions")) > 0)
            steps += integer_at(row_named(report, "step"), "count");
    }
    globfree(&found);
    return steps;
}

void ask_for_both(void) {
    setenv("GPUTIME_REPORT", "run.json", 1);
    setenv("GPUTIME_TRACE", "trace.json", 1);
}

const char *plugin_file(void) {
    static char path[PATH_MAX + 32];
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);
    ck_assert_int_gt(length, 0);
    stpcpy(memrchr(path, '/', (size_t)length), "/report_plugin.so");
    return path;
}

void use_plugin(const char *file) {
    void *plugin = dlopen(file, RTLD_NOW);
    ck_assert_msg(plugin, "%s", dlerror());
    void (*work)(void) = NULL;
    *(void **)&work = dlsym(plugin, "plugin_work");
    work();
    dlclose(plugin);
}

void record(gputime_timer *timer, uint32_t backend, uintptr_t stream, gti_result result) {
    gti_timer_record(timer, gti_backend_by_id(backend), (gti_place){test_devices, stream}, &result,
                     0, NULL, false);
}
