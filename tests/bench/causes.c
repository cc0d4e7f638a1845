/* gputime_bench on CUDA work that spreads over streams and threads, and beside unrelated work. */
#include "cuda/fixture.h"

#include <gputime/bench.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#define OWN_NS (100 * US)
#define OTHER_NS (1000 * US)

enum { DOUBTS = GPUTIME_BENCH_METHODS_DISAGREE | GPUTIME_BENCH_OTHER_THREADS };

typedef struct job {
    void (*enqueue)(void);
    void (*set_up)(void); /* optional */
    CUstream on;
    uint64_t flags;
} job;

static int enqueue_job(void *given, gputime_timer *unused) {
    (void)unused;
    ((job *)given)->enqueue();
    return 0;
}

static int set_up_job(void *given) {
    ((job *)given)->set_up();
    return 0;
}

static gputime_bench_result bench(job work) {
    gputime_bench_options options = {.size = sizeof options,
                                     .budget_ms = 20,
                                     .min_samples = 15,
                                     .flags = work.flags,
                                     .set_up = work.set_up ? set_up_job : NULL};
    gputime_bench_result result = GPUTIME_BENCH_RESULT_INIT;
    ASSERT_OK(gputime_bench("work", gputime_cuda(work.on ? work.on : stream), enqueue_job, &work,
                            &options, &result));
    return result;
}

/* For what a host that is held up at the wrong moment can spoil: a few tries, of which one holds.
 */
static gputime_bench_result bench_until(bool (*holds)(gputime_bench_result), job work) {
    gputime_bench_result result = bench(work);
    for (int tries = 1; tries < 20 && !holds(result); tries++)
        result = bench(work);
    return result;
}

static void assert_reads(gputime_bench_result result, uint64_t ns, uint32_t doubts) {
    ck_assert_str_eq(result.method, "cupti");
    ASSERT_TIME((uint64_t)result.median_ns, ns, SLACK);
    ck_assert_uint_eq(result.warnings & DOUBTS, doubts);
}

static bool misses_a_millisecond(gputime_bench_result result) {
    return result.unexplained_ns >= MS;
}

static gputime_bench_result assert_disputed(job work) {
    gputime_bench_result result = bench_until(misses_a_millisecond, work);
    ck_assert(result.warnings & GPUTIME_BENCH_METHODS_DISAGREE);
    ck_assert_int_ne(result.ended, GPUTIME_BENCH_PRECISE);
    ck_assert_double_ge(result.unexplained_ns, MS);
    return result;
}

/* ---- Streams ---- */

static void spin_here(void) {
    cuda_spin(stream, OWN_NS);
}

static void spin_aside(void) {
    cuda_spin(other_stream, OTHER_NS);
}

static void fork_without_joining(void) {
    spin_here();
    cuda_order(stream, other_stream);
    spin_aside();
}

static void fork_and_join(void) {
    fork_without_joining();
    cuda_order(other_stream, stream);
}

START_TEST(work_on_another_stream_counts_joined_or_not) {
    assert_reads(bench((job){.enqueue = fork_and_join}), OWN_NS + OTHER_NS, 0);
    assert_reads(bench((job){.enqueue = fork_without_joining}), OWN_NS + OTHER_NS, 0);
    assert_reads(bench((job){.enqueue = spin_aside}), OTHER_NS, 0);
}
END_TEST

static void fork_slowly(void) {
    cuda_order(stream, other_stream);
    cuda_spin(stream, OTHER_NS);
    sleep_ns(200 * US);
    spin_aside();
    cuda_order(other_stream, stream);
}

static bool ran_together(gputime_bench_result result) {
    return result.median_ns <= OTHER_NS + 2 * SLACK;
}

START_TEST(branches_run_together_however_slow_the_host) {
    gputime_bench_result result = bench_until(ran_together, (job){.enqueue = fork_slowly});
    ASSERT_TIME((uint64_t)result.median_ns, OTHER_NS, 2 * SLACK);
}
END_TEST

static unsigned calls;

static void fork_later(void) {
    if (++calls < 6)
        spin_here();
    else
        fork_without_joining();
}

START_TEST(work_that_spreads_later_counts) {
    calls = 0;
    assert_reads(bench((job){.enqueue = fork_later}), OWN_NS + OTHER_NS, 0);
}
END_TEST

static unsigned overlaps;

static void count_busy_streams(void) {
    overlaps += cuda.cuStreamQuery(stream) != CUDA_SUCCESS;
    overlaps += cuda.cuStreamQuery(other_stream) != CUDA_SUCCESS;
}

START_TEST(a_sample_begins_after_all_the_work_of_the_one_before) {
    overlaps = 0;
    bench((job){.enqueue = fork_without_joining, .set_up = count_busy_streams});
    ck_assert_uint_eq(overlaps, 0);
}
END_TEST

static void leave_long_work_aside(void) {
    spin_here();
    cuda_order(stream, other_stream);
    cuda_spin(other_stream, 10 * MS);
}

START_TEST(events_hold_joined_work_and_dispute_the_rest) {
    gputime_bench_result joined =
        bench((job){.enqueue = fork_and_join, .flags = GPUTIME_BENCH_NO_CUPTI});
    ck_assert_double_eq_tol(joined.median_ns, OWN_NS + OTHER_NS, 40 * US);
    ck_assert_uint_eq(joined.warnings & DOUBTS, 0);
    assert_disputed((job){.enqueue = leave_long_work_aside, .flags = GPUTIME_BENCH_NO_CUPTI});
}
END_TEST

/* The set-up's kernel is not the function's, so the stream waits for work that has no record. */
static void start_long_work_aside(void) {
    cuda_spin(other_stream, 10 * MS);
}

static void wait_for_the_side(void) {
    cuda_order(other_stream, stream);
    spin_here();
}

START_TEST(time_that_no_record_explains_is_disputed) {
    gputime_bench_result result =
        assert_disputed((job){.enqueue = wait_for_the_side, .set_up = start_long_work_aside});
    ASSERT_TIME((uint64_t)result.median_ns, OWN_NS, SLACK);
}
END_TEST

static void spin_slowly(void) {
    for (int i = 0; i < 4; i++) {
        cuda_spin(stream, OWN_NS / 4);
        sleep_ns(200 * US);
    }
}

static void spin_slowly_and_wait(void) {
    spin_slowly();
    cuda_finish(stream);
}

START_TEST(a_slow_host_is_no_dispute) {
    assert_reads(bench((job){.enqueue = spin_slowly}), OWN_NS, 0);
    assert_reads(bench((job){.enqueue = spin_slowly_and_wait}), OWN_NS, 0);
}
END_TEST

/* ---- Threads ---- */

static struct {
    pthread_t thread;
    sem_t asked, done;
    CUstream on; /* NULL ends it */
} worker;

static void work_once(CUstream on) {
    CUDA_OK(cuda.cuCtxSetCurrent(context));
    if (on != stream)
        cuda_order(stream, on);
    cuda_spin(on, OTHER_NS);
}

static void *serve(void *unused) {
    while (sem_wait(&worker.asked) == 0 && worker.on) {
        work_once(worker.on);
        sem_post(&worker.done);
    }
    return unused;
}

static void start_worker(CUstream on) {
    worker.on = on;
    sem_init(&worker.asked, 0, 0);
    sem_init(&worker.done, 0, 0);
    ck_assert_int_eq(pthread_create(&worker.thread, NULL, serve, NULL), 0);
}

static void end_worker(void) {
    worker.on = NULL;
    sem_post(&worker.asked);
    pthread_join(worker.thread, NULL);
}

static void await_worker(void) {
    sem_wait(&worker.done);
}

static void ask_worker(void) {
    spin_here();
    sem_post(&worker.asked);
}

static void use_worker(void) {
    ask_worker();
    await_worker();
}

static void *work_and_end(void *on) {
    work_once(on);
    return NULL;
}

static void use_new_thread(void) {
    spin_here();
    run_on_thread(work_and_end, worker.on);
}

START_TEST(a_workers_launches_count) {
    start_worker(_i ? other_stream : stream);
    assert_reads(bench((job){.enqueue = use_worker}), OWN_NS + OTHER_NS, 0);
    assert_reads(bench((job){.enqueue = use_new_thread}), OWN_NS + OTHER_NS, 0);
    end_worker();
}
END_TEST

START_TEST(a_worker_counts_that_launches_after_the_call_returns) {
    start_worker(other_stream);
    sem_post(&worker.done);
    gputime_bench_result result = bench((job){.enqueue = ask_worker, .set_up = await_worker});
    await_worker();
    end_worker();
    /* A busy host may hold the worker up for longer than a sample waits, which must be said. */
    if (!(result.warnings & GPUTIME_BENCH_OTHER_THREADS))
        assert_reads(result, OWN_NS + OTHER_NS, 0);
}
END_TEST

START_TEST(a_worker_that_also_serves_the_set_up_counts_once) {
    start_worker(stream);
    assert_reads(bench((job){.enqueue = use_worker, .set_up = use_worker}), OWN_NS + OTHER_NS, 0);
    end_worker();
}
END_TEST

static atomic_bool stranger_leaves;

static void *launch_regardless(void *length_ns) {
    CUDA_OK(cuda.cuCtxSetCurrent(context));
    CUstream own = cuda_new_stream();
    while (!atomic_load(&stranger_leaves)) {
        cuda_spin(own, *(const uint64_t *)length_ns);
        cuda_finish(own);
    }
    return NULL;
}

static void use_worker_and_wait(void) {
    use_worker();
    cuda_finish(other_stream);
}

static uint64_t strangers_ns[] = {50 * US, 700 * US, 3 * MS};

START_TEST(an_unrelated_thread_is_left_out) {
    pthread_t stranger;
    atomic_store(&stranger_leaves, false);
    ck_assert_int_eq(pthread_create(&stranger, NULL, launch_regardless, &strangers_ns[_i]), 0);
    start_worker(other_stream);
    ASSERT_TIME((uint64_t)bench((job){.enqueue = spin_here}).median_ns, OWN_NS, SLACK);
    gputime_bench_result result = bench((job){.enqueue = use_worker_and_wait});
    ASSERT_TIME((uint64_t)result.median_ns, OWN_NS + OTHER_NS, SLACK);
    ck_assert(result.warnings & GPUTIME_BENCH_OTHER_THREADS);
    end_worker();
    atomic_store(&stranger_leaves, true);
    pthread_join(stranger, NULL);
}
END_TEST

static void *bench_aside(void *result) {
    *(gputime_bench_result *)result = bench((job){.enqueue = spin_aside, .on = other_stream});
    return NULL;
}

START_TEST(two_benchmarks_at_once_keep_apart) {
    pthread_t thread;
    gputime_bench_result aside;
    ck_assert_int_eq(pthread_create(&thread, NULL, bench_aside, &aside), 0);
    gputime_bench_result here = bench((job){.enqueue = spin_slowly});
    pthread_join(thread, NULL);
    ASSERT_TIME((uint64_t)here.median_ns, OWN_NS, SLACK);
    ASSERT_TIME((uint64_t)aside.median_ns, OTHER_NS, SLACK);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = cuda_suite(
        "what a benchmark's function causes", true,
        TESTS(work_on_another_stream_counts_joined_or_not,
              branches_run_together_however_slow_the_host, work_that_spreads_later_counts,
              a_sample_begins_after_all_the_work_of_the_one_before,
              events_hold_joined_work_and_dispute_the_rest,
              time_that_no_record_explains_is_disputed, a_slow_host_is_no_dispute,
              a_worker_counts_that_launches_after_the_call_returns,
              a_worker_that_also_serves_the_set_up_counts_once, two_benchmarks_at_once_keep_apart),
        NULL);
    if (suite) {
        add_cuda_test(suite, true, a_workers_launches_count, 2);
        add_cuda_test(suite, true, an_unrelated_thread_is_left_out,
                      sizeof strangers_ns / sizeof *strangers_ns);
    }
    return suite;
}
