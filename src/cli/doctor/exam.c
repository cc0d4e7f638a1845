#include "cli/doctor/exam.h"

#include "core/error.h"
#include "core/pool.h"
#include "platform/clock.h"
#include "stats/estimators.h"

#include <math.h>
#include <string.h>

enum { LONG_ENOUGH_NS = 20000000, ATTEMPTS = 6, READINGS = 200 };
/* Short loops: with hundreds of barriers in a queue, PoCL takes seconds. */
enum { TURNS = 20, ROUNDS = 30 };
static const double TOLERANCE = 0.05;

typedef struct trial {
    gti_exam *exam;
    gputime_timer *timer;
    gputime_stream stream;
    gti_failure failure; /* of the probe; the library's own go to the error handler */
} trial;

/* Runs one command, in a region if there is a timer. */
static bool enqueue(trial *at, uint32_t amount) {
    return (!at->timer || gputime_start(at->timer, at->stream) == GPUTIME_OK) &&
           at->exam->api->probe->enqueue(at->timer, amount, &at->failure) &&
           (!at->timer || gputime_stop(at->timer) == GPUTIME_OK);
}

/* Gives the time that passed on the host. */
static bool run_commands(trial *at, unsigned count, uint32_t amount, double *host_ns) {
    uint64_t began = gti_now();
    for (unsigned i = 0; i < count; i++)
        if (!enqueue(at, amount))
            return false;
    bool finished = at->exam->api->probe->finish(&at->failure);
    *host_ns = (double)(gti_now() - began);
    return finished;
}

static bool read_region(trial *at, uint32_t amount, double *region_ns, double *host_ns) {
    if (!run_commands(at, 1, amount, host_ns))
        return false;
    *region_ns = round(gputime_last_ms(at->timer) * 1e6);
    return !isnan(*region_ns);
}

/* The least time for a turn of a loop of the shortest command. */
static bool time_loop(trial *at, double *turn_ns) {
    *turn_ns = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        double host_ns = 0;
        if (!run_commands(at, TURNS, 0, &host_ns) ||
            (at->timer && gputime_wait(at->timer, -1) != GPUTIME_OK))
            return false;
        *turn_ns = fmin(*turn_ns, host_ns / TURNS);
    }
    return true;
}

/* An amount of work that takes LONG_ENOUGH_NS. The faster of two runs counts, because the host may
 * have been held up. */
static bool find_amount(trial *at, uint32_t *amount) {
    for (*amount = 1024; *amount <= UINT32_MAX / 2; *amount *= 2) {
        double first_ns = 0;
        double second_ns = 0;
        if (!run_commands(at, 1, *amount, &first_ns) ||
            (first_ns >= LONG_ENOUGH_NS && !run_commands(at, 1, *amount, &second_ns)))
            return false;
        if (second_ns >= LONG_ENOUGH_NS)
            break;
    }
    return true;
}

static bool wrong_times(gti_exam *exam, double share, const char *whose) {
    exam->health = GTI_WRONG_TIMES;
    (void)snprintf(exam->reason, sizeof exam->reason, "a region read %.3g%% of %s", 100 * share,
                   whose);
    return false;
}

/* A busy host makes a region look short, so that gets more attempts, with ever longer work. Nothing
 * can make it look longer than the host saw, or shorter than its own command. */
static bool check_times(trial *at) {
    gti_exam *exam = at->exam;
    uint32_t amount = 0;
    if (!find_amount(at, &amount))
        return false;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double region_ns = 0;
        double host_ns = 0;
        if (!read_region(at, amount, &region_ns, &host_ns))
            return false;
        double own_ns = exam->api->probe->own_time ? (double)exam->api->probe->own_time() : 0;
        exam->share_of_host = region_ns / host_ns;
        exam->share_of_command = own_ns > 0 ? region_ns / own_ns : 0;
        if (own_ns > 0 && exam->share_of_command < 1 - TOLERANCE)
            return wrong_times(exam, exam->share_of_command, "the time of the command inside it");
        if (exam->share_of_host >= 1 - TOLERANCE)
            break;
        amount = amount <= UINT32_MAX / 2 ? amount * 2 : amount;
    }
    return fabs(exam->share_of_host - 1) <= TOLERANCE ||
           wrong_times(exam, exam->share_of_host, "the time that passed on the host");
}

static bool measure_resolution(trial *at) {
    double readings[READINGS];
    double sorted[READINGS];
    for (uint32_t i = 0; i < READINGS; i++) {
        double host_ns = 0;
        if (!read_region(at, 1 + 11 * i, &readings[i], &host_ns))
            return false;
    }
    gti_estimate_median(readings, READINGS, sorted);
    at->exam->resolution_ns = gti_estimate_tick(sorted, READINGS, 0);
    return true;
}

static bool try_method(trial *at) {
    gti_exam *exam = at->exam;
    double bare_ns = 0;
    double timed_ns = 0;
    double unused = 0;
    exam->step = "opening the device";
    if (!exam->api->probe->open(exam->device, exam->method, &at->stream, &at->failure))
        return false;
    /* Before the first region, after which a profiler may slow down every launch. */
    exam->step = "running a kernel";
    if (!time_loop(at, &bare_ns))
        return false;
    exam->step = "timing a kernel";
    at->timer = gputime_create(exam->api->bit);
    if (!at->timer || !read_region(at, 0, &unused, &unused) ||
        (exam->method->instead && !check_times(at)) || !measure_resolution(at) ||
        !time_loop(at, &timed_ns))
        return false;
    exam->cost_ns = fmax(timed_ns - bare_ns, 0);
    return true;
}

static gti_health health_after(const gputime_error *error) {
    if (error->drop == GPUTIME_DROP_BAD_TIMESTAMPS)
        return GTI_WRONG_TIMES;
    if (error->status == GPUTIME_ERROR_NOT_BUILT)
        return GTI_NOT_BUILT;
    return error->status == GPUTIME_ERROR_UNAVAILABLE || error->status == GPUTIME_ERROR_UNSUPPORTED
               ? GTI_UNUSABLE
               : GTI_BROKEN;
}

/* Hears of every failure, also of a region that was dropped after its stop. The first one counts.
 */
static void note_failure(void *user, const gputime_error *error) {
    gti_exam *exam = user;
    if (exam->health != GTI_USABLE)
        return;
    exam->health = health_after(error);
    static const char lead[] = "unnamed timer: ";
    size_t skipped = strncmp(error->message, lead, sizeof lead - 1) == 0 ? sizeof lead - 1 : 0;
    (void)snprintf(exam->reason, sizeof exam->reason, "%s", error->message + skipped);
}

void gti_examine(gti_exam *exam) {
    trial at = {.exam = exam};
    const gti_backend *first = exam->api->backends[0];
    gputime_set_error_handler(note_failure, exam);
    exam->step = "loading the driver";
    if (!first->load || first->load(&at.failure)) {
        exam->step = "listing the devices";
        if (exam->method)
            try_method(&at);
        else if (exam->api->probe)
            exam->api->probe->list(&exam->inventory, &at.failure);
    }
    if (at.failure.status != GPUTIME_OK)
        gti_raise_failure(NULL, &at.failure);
    exam->step = NULL;
}
