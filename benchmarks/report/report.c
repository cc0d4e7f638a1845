/* What the trace adds to a region, and the time and memory of large reports. */
#include "core/pool.h"
#include "platform/clock.h"
#include "support/measure.h"

#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = "/tmp/gputime-benchmark-XXXXXX";
static char trace_file[64], report_file[64];

static void host_regions(size_t turns) {
    for (size_t i = 0; i < turns; i += 3) {
        GPUTIME_SCOPE("step", gputime_host());
        GPUTIME_SCOPE("solve pressure", gputime_host());
        GPUTIME_SCOPE("multigrid level", gputime_host());
    }
}

/* As a device's results come: each timer's backlog in turn, the outermost first. */
static void device_regions(size_t turns) {
    enum { BACKLOG = 1000 };
    static const gti_device device = {"benchmark device", 0};
    static uint64_t clock_ns;
    const gti_backend *backend = gti_backend_by_id(GPUTIME_BACKEND_CUDA_SPAN);
    gputime_timer *step = gti_pool_timer(NULL, "device step");
    gputime_timer *timers[] = {step, gti_pool_timer(step, "forward"),
                               gti_pool_timer(step, "backward")};
    const uint64_t starts[] = {0, 10, 110};
    const uint64_t lengths[] = {200, 80, 80};
    clock_ns = clock_ns > gti_now() ? clock_ns : gti_now();
    for (size_t done = 0; done < turns; done += 3 * BACKLOG, clock_ns += 250 * BACKLOG) {
        for (size_t timer = 0; timer < 3; timer++) {
            for (uint64_t i = 0; i < BACKLOG; i++) {
                uint64_t start = clock_ns + 250 * i + starts[timer];
                gti_result result = {.duration_ns = lengths[timer],
                                     .start_ns = start,
                                     .end_ns = start + lengths[timer]};
                gti_timer_record(timers[timer], backend, (gti_place){&device, 1}, &result, -1, NULL,
                                 false);
            }
        }
    }
}

static void trace_cost(const char *what, void (*regions)(size_t)) {
    enum { ROUNDS = 15, TURNS = 90000 };
    double added[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        double ns[2];
        for (int traced = 0; traced < 2; traced++) {
            require(gputime_set_trace(traced ? trace_file : NULL) == GPUTIME_OK,
                    "starting a trace");
            uint64_t began = now_ns();
            regions(TURNS);
            ns[traced] = (double)(now_ns() - began) / TURNS;
        }
        require(gputime_set_trace(NULL) == GPUTIME_OK, "ending a trace");
        unlink(trace_file);
        added[round] = ns[1] - ns[0];
    }
    expect_at_most(what, median(added, ROUNDS), 300, "ns");
}

static double allocated_kib(void) {
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd) / 1024;
}

static void trace_memory(void) {
    require(gputime_set_trace("/dev/null") == GPUTIME_OK, "starting a trace");
    host_regions(150000);
    device_regions(150000);
    double before = resident_kib();
    host_regions(1500000);
    device_regions(1500000);
    expect_at_most("growth over 3 million traced regions", resident_kib() - before, 256, "KiB");
    require(gputime_set_trace(NULL) == GPUTIME_OK, "ending a trace");
}

/* 100 samples, most within 10% of the region's own typical time, with a slow first one. */
static void fill(gputime_timer *timer, unsigned short seed[3]) {
    const gti_backend *backend = gti_backend_by_id(GPUTIME_BACKEND_HOST);
    double typical = 1000 * pow(1000, erand48(seed));
    for (int i = 0; i < 100; i++) {
        double noise = erand48(seed) + erand48(seed) + erand48(seed) - 1.5;
        double tail = i % 25 == 24 ? 1 + 2 * erand48(seed) : 1;
        gti_result result = {.duration_ns =
                                 (uint64_t)(typical * (i ? (1 + noise / 5) * tail : 50))};
        gti_timer_record(timer, backend, (gti_place){0}, &result, 1e6, "B", false);
    }
}

/* Groups of 100: one region with 99 inside it. */
static void add_regions(size_t from, size_t to) {
    unsigned short seed[3] = {1, 2, 3};
    gputime_timer *group = NULL;
    for (size_t i = from; i < to; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "region %zu", i);
        gputime_timer *timer = gti_pool_timer(i % 100 ? group : NULL, name);
        require(timer != NULL, gputime_last_error());
        group = i % 100 ? group : timer;
        fill(timer, seed);
    }
}

static void report_cost(size_t regions, double target_s) {
    static const char *const formats[] = {"table", "JSON", "CSV"};
    for (int format = GPUTIME_TABLE; format <= GPUTIME_CSV; format++) {
        double seconds[3];
        for (size_t round = 0; round < 3; round++) {
            FILE *file = fopen(report_file, "w");
            require(file != NULL, "opening a file");
            uint64_t began = now_ns();
            require(gputime_report(file, (gputime_format)format) == GPUTIME_OK,
                    gputime_last_error());
            seconds[round] = (double)(now_ns() - began) / 1e9;
            (void)fclose(file);
            unlink(report_file);
        }
        char what[64];
        (void)snprintf(what, sizeof what, "%s of %zu regions", formats[format], regions);
        expect_at_most(what, median(seconds, 3), target_s, "s");
    }
}

static int note_memory(void *kib, const gputime_row *row) {
    (void)row;
    if (*(double *)kib == 0)
        *(double *)kib = allocated_kib();
    return 0;
}

int main(void) {
    require(mkdtemp(folder) != NULL, "making a folder");
    (void)snprintf(trace_file, sizeof trace_file, "%s/trace", folder);
    (void)snprintf(report_file, sizeof report_file, "%s/report", folder);

    trace_cost("the trace adds to a host region", host_regions);
    trace_cost("the trace adds to a device region", device_regions);
    trace_memory();

    /* The traces above used six names, which count too. */
    double empty = allocated_kib();
    add_regions(0, 10000 - 6);
    report_cost(10000, 0.1);
    add_regions(10000, 100000);
    expect_at_most("memory of a region", (allocated_kib() - empty) / 100000, 4, "KiB");
    double reporting = 0;
    require(gputime_walk(note_memory, &reporting) == GPUTIME_OK, gputime_last_error());
    expect_at_most("the same while a report holds its copy", (reporting - empty) / 100000, 4,
                   "KiB");
    report_cost(100000, 1);
    rmdir(folder);
    return verdict();
}
