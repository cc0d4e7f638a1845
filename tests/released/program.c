/* Usage: program calls | [regions | cuda | opencl]... */
#include "program.h"

#ifdef WITH_OPENCL
#include "support/opencl_device.h"
#endif

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef WITH_RELEASED_HEADERS
_Static_assert(GPUTIME_VERSION_MAJOR == 0 && GPUTIME_VERSION_MINOR == 1, "these are not 0.1's");
#endif

enum { UNTOUCHED = 0x5a5a5a5a, NAP_US = 50, EXIT_SKIPPED = 77 };

void check(bool holds, const char *condition, const char *file, int line) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: %s; the last error is: %s\n", file, line, condition,
            gputime_last_error());
    _exit(1);
}

gputime_stats stats_of(gputime_timer *timer) {
    struct {
        gputime_stats stats;
        uint32_t after;
    } guarded = {GPUTIME_STATS_INIT, UNTOUCHED};
    OK(gputime_get_stats(timer, &guarded.stats));
    CHECK(guarded.after == UNTOUCHED && guarded.stats.size == sizeof guarded.stats);
    return guarded.stats;
}

static int set_up(void *user) {
    (void)user;
    return 0;
}

const char *bench(gputime_stream stream, gputime_bench_fn work, void *user, uint64_t flags) {
    gputime_bench_options options = GPUTIME_BENCH_OPTIONS_INIT;
    options.precision = 0.05;
    options.budget_ms = 5;
    options.timeout_ms = 60000;
    options.min_samples = options.max_samples = 12;
    options.flags = flags;
    options.set_up = set_up;
    options.work = 1000;
    options.work_unit = "FLOP";
    struct {
        gputime_bench_result result;
        uint32_t after;
    } guarded = {GPUTIME_BENCH_RESULT_INIT, UNTOUCHED};
    const gputime_bench_result *result = &guarded.result;
    OK(gputime_bench("benchmark", stream, work, user, &options, &guarded.result));
    CHECK(guarded.after == UNTOUCHED && result->samples == 12 && result->elapsed_ms > 0);
    CHECK(result->ci_low_ns <= result->median_ns && result->median_ns <= result->ci_high_ns);
    CHECK(fabs(result->work_per_second * result->median_ns / 1e12 - 1) < 1e-6);
    CHECK(result->ended >= GPUTIME_BENCH_PRECISE && result->ended <= GPUTIME_BENCH_OUT_OF_SAMPLES);
    return result->method;
}

static int nap(void *user, gputime_timer *timer) {
    (void)user, (void)timer;
    return usleep(NAP_US);
}

static gputime_timer *time_three_naps(void) {
    gputime_timer *timer = gputime_create(GPUTIME_HOST);
    OK(gputime_set_name(timer, "nap"));
    OK(gputime_set_max_pending(timer, 100));
    OK(gputime_keep_samples(timer, 2));
    for (uint64_t tag = 10; tag < 13; tag++) {
        OK(gputime_start(timer, (gputime_host)()));
        OK(gputime_set_tag(timer, tag));
        OK(gputime_add_work(timer, 4, "B"));
        usleep(1000);
        CHECK(gputime_is_recording(timer) && gputime_elapsed_ms(timer) >= 1);
        OK(gputime_stop(timer));
    }
    return timer;
}

static void read_results(gputime_timer *timer) {
    OK(gputime_poll(timer));
    OK(gputime_wait(timer, -1));
    SAME(gputime_name(timer), "nap");
    SAME(gputime_backend_name(timer), "host span");
    gputime_stats stats = stats_of(timer);
    CHECK(stats.count == 3 && gputime_count(timer) == 3 && !stats.pending && !stats.dropped);
    CHECK(1000000 <= stats.min_ns && stats.min_ns <= stats.p50_ns && stats.p50_ns <= stats.p90_ns &&
          stats.p90_ns <= stats.p99_ns && stats.p99_ns <= stats.max_ns);
    CHECK(stats.min_ns <= stats.first_ns && stats.first_ns <= stats.max_ns);
    double total_ns = (double)stats.total_ns;
    CHECK(fabs(3 * stats.mean_ns - total_ns) < 1 && stats.stddev_ns < total_ns);
    CHECK(fabs(gputime_total_ms(timer) * 1e6 - total_ns) < 1);
    CHECK(fabs(gputime_total_seconds(timer) * 1e9 - total_ns) < 1);
    CHECK(fabs(gputime_percentile_ms(timer, 50) * 1e6 - (double)stats.p50_ns) < 1);
    CHECK(stats.work == 12 && fabs(stats.work_per_second * total_ns / 12e9 - 1) < 1e-9);
    SAME(stats.work_unit, "B");

    gputime_sample kept[3] = {GPUTIME_SAMPLE_INIT};
    size_t written = 0;
    OK(gputime_get_samples(timer, kept, 3, &written));
    CHECK(written == 2 && kept[0].tag == 11 && kept[1].tag == 12 && kept[1].index == 2);
    CHECK(kept[1].status == GPUTIME_OK && kept[1].drop == GPUTIME_DROP_NONE && !kept[2].size);
    OK(gputime_get_sample(timer, 2, &kept[0]));
    CHECK(fabs(gputime_last_seconds(timer) * 1e9 - (double)kept[0].duration_ns) < 1);
    CHECK(gputime_get_sample(timer, 0, &kept[0]) == GPUTIME_ERROR_NO_RESULT);
    OK(gputime_print(timer, stdout));
}

static void merge_and_clear(gputime_timer *timer) {
    gputime_timer *sum = gputime_create(GPUTIME_HOST);
    OK(gputime_merge(sum, timer));
    OK(gputime_merge(sum, timer));
    struct {
        gputime_stats stats;
        uint32_t after;
    } taken = {GPUTIME_STATS_INIT, UNTOUCHED};
    OK(gputime_take_stats(sum, &taken.stats));
    CHECK(taken.stats.count == 6 && taken.after == UNTOUCHED && gputime_count(sum) == 0);
    gputime_destroy(sum);
    OK(gputime_reset(timer));
    CHECK(gputime_count(timer) == 0 && isnan(gputime_last_ms(timer)));
}

static void hear(void *user, const gputime_error *error) {
    *(gputime_status *)user = error->status;
}

static void make_mistakes(gputime_timer *timer) {
    gputime_status heard = GPUTIME_OK;
    gputime_set_error_handler(hear, &heard);
    CHECK(gputime_stop(timer) == GPUTIME_ERROR_STATE && heard == GPUTIME_ERROR_STATE);
    gputime_set_error_handler(NULL, NULL);
    const gputime_error *error = gputime_last_error_details();
    CHECK(error->size >= sizeof *error && error->status == heard && !error->drop);
    CHECK(strstr(error->message, "nap") && !error->driver_code && !*error->driver_name);
    SAME(gputime_last_error(), error->message);
    CHECK(gputime_start(NULL, gputime_host()) == GPUTIME_ERROR_ARGUMENT);
    CHECK(gputime_start(timer, (gputime_stream){.backend = GPUTIME_BACKEND_CUDA_SPAN}) ==
          GPUTIME_ERROR_BACKEND);
    CHECK(gputime_pop() == GPUTIME_ERROR_STATE);
    CHECK(gputime_save_report("no such folder/report.json") == GPUTIME_ERROR_IO);
    for (int drop = GPUTIME_DROP_EMPTY; drop <= GPUTIME_DROP_UNCLOSED; drop++)
        printf("%s ", gputime_drop_name((gputime_drop)drop));
    printf("\n");
}

static void use_regions(void) {
    for (int step = 0; step < 20; step++) {
        GPUTIME_SCOPE("step", gputime_host());
        OK(gputime_push("solve \"5×5\", a/b", gputime_host()));
        GPUTIME_WORK(1e6, "FLOP");
        usleep(NAP_US * (1 + step % 4));
        OK(gputime_pop());
        if (gputime_is_enabled()) {
            gputime_timer *held = gputime_get("caf\xe9");
            OK(gputime_start(held, gputime_host()));
            OK(gputime_stop(held));
        }
    }
    OK(gputime_wait_all(-1));
}

static int count_calls(void *user, const gputime_row *row) {
    CHECK(row->size >= sizeof *row && row->device_index == -1 && !*row->device && !row->open);
    SAME(row->api, "host");
    SAME(row->measure, "span");
    SAME(row->path[0], "step");
    CHECK(row->stats->work == (row->path[row->depth - 1][0] == 's' && row->depth == 2 ? 2e7 : 0) ||
          !row->stats->count);
    *(uint64_t *)user += row->stats->count;
    return 0;
}

static uint64_t calls_seen_by(gputime_status (*walk)(gputime_visitor, void *)) {
    uint64_t calls = 0;
    OK(walk(count_calls, &calls));
    return calls;
}

static void use_the_pool(void) {
    OK(gputime_set_trace("called-trace.json"));
    use_regions();
    OK(gputime_set_trace(NULL));
    OK(gputime_save_report("saved.json"));
    OK(gputime_save_report("saved.csv"));
    OK(gputime_report(stdout, GPUTIME_TABLE));
    OK(gputime_report(stdout, GPUTIME_CSV));
    CHECK(calls_seen_by(gputime_walk) == 60 && calls_seen_by(gputime_take_walk) == 60);

    gputime_set_enabled(false);
    use_regions();
    CHECK(!gputime_is_enabled() && calls_seen_by(gputime_walk) == 0);
    gputime_set_enabled(true);

    use_regions();
    OK(gputime_take_report(stdout, GPUTIME_JSON));
    CHECK(calls_seen_by(gputime_walk) == 0);
    SAME(bench(gputime_host(), nap, NULL, 0), "host clock");
    OK(gputime_reset_all());

    use_regions();
    OK(gputime_set_exit_report("at-exit.json"));
}

static void make_every_call(void) {
    CHECK(strncmp(gputime_version(), "0.", 2) == 0);
    gputime_timer *timer = time_three_naps();
    read_results(timer);
    merge_and_clear(timer);
    make_mistakes(timer);
    gputime_destroy(timer);
    use_the_pool();
}

int main(int count, char **words) {
    for (int i = 1; i < count; i++) {
        if (strcmp(words[i], "calls") == 0)
            make_every_call();
        else if (strcmp(words[i], "regions") == 0)
            use_regions();
#ifdef WITH_CUDA
        else if (strcmp(words[i], "cuda") == 0)
            use_cuda();
#endif
#ifdef WITH_OPENCL
        else if (strcmp(words[i], "opencl") == 0 && !opencl_available())
            return EXIT_SKIPPED;
        else if (strcmp(words[i], "opencl") == 0)
            use_opencl();
#endif
        else
            CHECK(!"a known argument");
    }
    return 0;
}
