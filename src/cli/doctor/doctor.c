/* gputime doctor: has each method tried on each device, and tells what came of it. */
#include "cli/commands.h"
#include "cli/doctor/exam.h"
#include "core/pool.h"
#include "report/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct state {
    const char *word;
    gti_style style;
} states[] = {
    [GTI_USABLE] = {"usable", GTI_GREEN},        [GTI_UNUSABLE] = {"unavailable", GTI_YELLOW},
    [GTI_NOT_BUILT] = {"not built", GTI_YELLOW}, [GTI_WRONG_TIMES] = {"wrong times", GTI_RED},
    [GTI_BROKEN] = {"broken", GTI_RED},
};

typedef struct visit {
    double timeout_seconds;
    gti_out *out;
    bool found_fault;
} visit;

static bool examine(visit *doctor, gti_exam *exam) {
    if (!gti_check_output(gti_out_finish(doctor->out)))
        return false;
    if (!gti_examine_apart(exam, doctor->timeout_seconds))
        return gti_complain("cannot start a process: %s", strerror(errno));
    doctor->found_fault |= exam->health >= GTI_WRONG_TIMES;
    return true;
}

static void put_problem(gti_out *out, const char *subject, const gti_exam *exam) {
    gti_put(out, subject);
    gti_put(out, ": ");
    gti_put(out, states[exam->health].word);
    gti_put(out, ": ");
    gti_put_shown(out, exam->reason);
    gti_put(out, "\n");

    /* A backend that refuses a device names the fix itself. */
    const gti_probe *probe = exam->api->probe;
    const char *advice = probe && exam->health == GTI_BROKEN ? probe->if_broken : NULL;
    if (probe && exam->health == GTI_UNUSABLE && !exam->method)
        advice = probe->if_unusable;
    if (exam->health == GTI_WRONG_TIMES && exam->method && exam->method->instead) {
        gti_put(out, "  Fix: Update the driver. Until then, time this device with ");
        gti_put(out, exam->method->instead);
        gti_put(out, ".\n");
    } else if (advice) {
        gti_put(out, "  Fix: ");
        gti_put(out, advice);
        gti_put(out, "\n");
    }
}

static void add_line(gti_grid *table, const gti_exam *exam) {
    char cell[GTI_CELL_SIZE];
    gti_grid_line(table, 0, exam->method->name, "");
    gti_grid_cell(table, states[exam->health].word, states[exam->health].style);
    const double times[] = {exam->resolution_ns, exam->cost_ns};
    const double shares[] = {exam->share_of_host, exam->share_of_command};
    const char *unknown = exam->health == GTI_USABLE ? "in the noise" : "";
    for (size_t i = 0; i < 2; i++)
        gti_grid_cell(table, times[i] > 0 ? gti_format_time(cell, times[i]) : unknown, GTI_PLAIN);
    for (size_t i = 0; i < 2; i++)
        gti_grid_cell(table, shares[i] > 0 ? gti_format_percent(cell, 100 * shares[i]) : "",
                      GTI_PLAIN);
}

static bool visit_device(visit *doctor, const gti_api *api, unsigned device) {
    const gti_probe *probe = api->probe;
    static const gti_column columns[] = {{"backend", true},        {"state", true},
                                         {"resolution", false},    {"cost of a region", false},
                                         {"of host clock", false}, {"of its command", false}};
    gti_exam exams[GTI_MAX_METHODS];
    size_t count = 0;
    for (; count < GTI_MAX_METHODS && probe->methods[count].name; count++) {
        exams[count] = (gti_exam){.api = api, .method = &probe->methods[count], .device = device};
        if (!examine(doctor, &exams[count]))
            return false;
    }
    gti_grid *table = gti_grid_create(columns, sizeof columns / sizeof *columns);
    for (size_t i = 0; i < count; i++)
        add_line(table, &exams[i]);
    gti_grid_finish(table, doctor->out);
    for (size_t i = 0; i < count; i++)
        if (exams[i].health != GTI_USABLE)
            put_problem(doctor->out, exams[i].method->name, &exams[i]);
    return true;
}

static bool visit_api(visit *doctor, const gti_api *api) {
    gti_out *out = doctor->out;
    gti_exam census = {.api = api};
    if (!examine(doctor, &census))
        return false;
    if (census.health != GTI_USABLE) {
        gti_put(out, "\n");
        put_problem(out, api->name, &census);
        return true;
    }
    for (unsigned device = 0; device < census.inventory.count; device++) {
        gti_put(out, "\n");
        gti_put(out, api->name);
        if (api->bit != GPUTIME_HOST) {
            gti_put(out, " #");
            if (*census.inventory.numbers[device])
                gti_put(out, census.inventory.numbers[device]);
            else
                gti_put_integer(out, device);
        }
        gti_put(out, ": ");
        gti_put_shown(out, census.inventory.names[device]);
        gti_put(out, "\n");
        if (!visit_device(doctor, api, device))
            return false;
    }
    return true;
}

static int doctor_main(int argc, char **argv) {
    static const struct option options[] = {{"timeout", required_argument, NULL, 't'},
                                            GTI_LAST_OPTIONS};
    visit doctor = {.timeout_seconds = 30, .out = gti_standard_output()};
    while (gti_next_option(argc, argv, GTI_OPTIONS("t:"), options) != -1) {
        char *end = NULL;
        doctor.timeout_seconds = strtod(optarg, &end);
        if (*end || !(doctor.timeout_seconds > 0))
            return gti_wrong_call("the time-out must be a number of seconds, not '%s'", optarg);
    }
    if (optind < argc)
        return gti_wrong_call("unexpected argument '%s'", argv[optind]);

    printf("gputime %s\n", gputime_version());
    for (const gti_api *const *api = gti_apis; *api; api++)
        if (!visit_api(&doctor, *api))
            return GTI_EXIT_ERROR;
    if (!gti_check_output(gti_out_finish(doctor.out)))
        return GTI_EXIT_ERROR;
    return doctor.found_fault ? GTI_EXIT_FINDING : GTI_EXIT_OK;
}

const gti_subcommand gti_doctor_command = {
    .name = "doctor",
    .arguments = "[--timeout SECONDS]",
    .summary = "Tries each backend on each device, and says what to fix",
    .help =
        "Times a small kernel on every device. Shows the timer's resolution, what a region adds\n"
        "to a launch loop, and a long region's reading as a share of the host clock's and of\n"
        "its command's own time; both should be near 100%. The exit code is 1 if a driver\n"
        "fails, hangs or gives wrong times, but not if it is only missing.\n"
        "\n"
        "Options:\n"
        "  -t, --timeout SECONDS  how long one check may take (default 30)\n"
        "\n"
        "Examples:\n"
        "  gputime doctor\n"
        "  CUDA_VISIBLE_DEVICES=0 gputime doctor\n",
    .main = doctor_main,
};
