#include "runtime/skip.h"

#include "core/pool.h"
#include "platform/clock.h"
#include "platform/lock.h"
#include "platform/process.h"
#include "runtime/run.h"
#include "runtime/tracing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { POINT_SIZE = 1024, MOST_DIGITS = 9 };

static char point_text[POINT_SIZE], awaited_name[POINT_SIZE];
static _Atomic uint64_t due_ns = UINT64_MAX;

/* By hand, as strtod follows the program's locale. Gives the number of digits. */
static int read_digits(const char **text, uint64_t *number) {
    int digits = 0;
    for (*number = 0; **text >= '0' && **text <= '9' && digits < MOST_DIGITS; digits++)
        *number = 10 * *number + (uint64_t)(*(*text)++ - '0');
    return digits;
}

static bool read_time(const char *text, uint64_t *time_ns) {
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
    uint64_t whole = 0;
    uint64_t fraction = 0;
    double divisor = 1;
    read_digits(&text, &whole);
    if (*text == '.') {
        text++;
        for (int digits = read_digits(&text, &fraction); digits > 0; digits--)
            divisor *= 10;
    }
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        double ns = ((double)whole + (double)fraction / divisor) * units[i].ns;
        if (strcmp(text, units[i].name) == 0 && ns < 1e18)
            *time_ns = (uint64_t)ns;
    }
    return *time_ns > 0;
}

bool gti_read_point(const char *text, gti_point *point) {
    *point = (gti_point){0};
    const char *count = strrchr(text, ':');
    if (!count)
        return read_time(text, &point->after_ns);
    point->name_length = (size_t)(count++ - text);
    read_digits(&count, &point->ends);
    return point->name_length && point->ends && !*count && strlen(text) < POINT_SIZE;
}

static void cut(void) {
    GTI_DEFER_CANCELLATION;
    int programs_errno = errno;
    gti_pool_cut(point_text);
    gti_restart_runs_trace();
    errno = programs_errno;
}

void gti_skip_begin(void) {
    const char *text = gti_setting(GTI_RUN_SKIP);
    const char *began_ns = gti_setting(GTI_RUN_BEGAN);
    gti_point point;
    if (!text || !began_ns || !gti_setting(GTI_RUN_DIR) || !gti_read_point(text, &point))
        return;
    memcpy(point_text, text, strlen(text) + 1);
    memcpy(awaited_name, text, point.name_length);
    if (point.name_length)
        gti_pool_await(awaited_name, point.ends, cut);
    else
        due_ns = strtoull(began_ns, NULL, 10) + point.after_ns;
}

uint64_t gti_skip_due_ns(void) {
    return due_ns;
}

void gti_skip_if_due(void) {
    if (gti_now() >= due_ns && atomic_exchange(&due_ns, UINT64_MAX) != UINT64_MAX)
        cut();
}
