/* The trace. Devices' slices are fed in with chosen times. */
#include "fixture.h"
#include "platform/clock.h"
#include "timeline.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

static uint64_t base_ns;

static void start_trace(void) {
    ASSERT_OK(gputime_set_trace("trace.json"));
    base_ns = gti_now();
}

static timeline end_trace(void) {
    ASSERT_OK(gputime_set_trace(NULL));
    return read_timeline("trace.json");
}

static gti_result between(uint64_t start, uint64_t end) {
    return (gti_result){
        .duration_ns = end - start, .start_ns = base_ns + start, .end_ns = base_ns + end};
}

static void busy(gputime_timer *timer, uintptr_t queue, uint64_t start, uint64_t end) {
    record(timer, GPUTIME_BACKEND_OPENCL_BUSY, queue, between(start, end));
}

static void *named_worker(void *name) {
    pthread_setname_np(pthread_self(), name);
    for (int i = 0; i < 500; i++) {
        GPUTIME_SCOPE("outer", gputime_host());
        host_region("inner");
        host_region("inner");
    }
    return NULL;
}

START_TEST(threads_have_named_tracks) {
    static char names[][8] = {"red", "green", "blue"};
    start_trace();
    pthread_t threads[LENGTH(names)];
    for (size_t i = 0; i < LENGTH(names); i++)
        pthread_create(&threads[i], NULL, named_worker, names[i]);
    for (size_t i = 0; i < LENGTH(names); i++)
        pthread_join(threads[i], NULL);
    int64_t ended_ns = (int64_t)gti_now();
    timeline all = end_trace();
    ck_assert_uint_eq(all.tracks, 3);
    ck_assert_uint_eq(count_inside(&all, "outer", ""), 1500);
    ck_assert_uint_eq(count_inside(&all, "inner", "outer"), 3000);
    int64_t outer_ns = 0;
    size_t green = 0;
    for (const drawn *slice = all.slices; slice < all.slices + all.count; slice++) {
        ck_assert(slice->start_ns >= (int64_t)base_ns && slice->end_ns <= ended_ns);
        outer_ns += slice->depth ? 0 : slice->end_ns - slice->start_ns;
        green += strcmp(slice->track, "green") == 0;
    }
    ck_assert_uint_eq(green, 1500);
    json_t *outer = row_named(parse_json(pool_text(GPUTIME_JSON)), "outer");
    ck_assert_int_eq(outer_ns, integer_at(outer, "total_ns"));
}

START_TEST(parents_hold_more_children_than_are_remembered) {
    start_trace();
    {
        GPUTIME_SCOPE("main", gputime_host());
        for (int step = 0; step < 100; step++) {
            GPUTIME_SCOPE(step % 2 ? "odd" : "even", gputime_host());
            for (int i = 0; i < (step % 10 ? 1 : 300); i++) {
                GPUTIME_SCOPE("solve", gputime_host());
                host_region("sweep");
            }
        }
    }
    timeline all = end_trace();
    ck_assert_uint_eq(all.tracks, 1);
    ck_assert_uint_eq(count_inside(&all, "even", "main"), 50);
    ck_assert_uint_eq(count_inside(&all, "sweep", "solve"), 3090);
}

/* Three levels and a command with the very same times, back to back, in each order of arrival. */
START_TEST(equal_times_nest_in_any_order) {
    enum { STEPS = 1000, LENGTH_NS = 1001 };
    static const int orders[][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                    {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    start_trace();
    gputime_timer *timers[3] = {gti_pool_timer(NULL, "step")};
    timers[1] = gti_pool_timer(timers[0], "solve");
    timers[2] = gti_pool_timer(timers[1], "fft");
    for (int turn = 0; turn < 3; turn++) {
        for (uint64_t step = 0; step < STEPS; step++) {
            gti_result result = between(step * LENGTH_NS, (step + 1) * LENGTH_NS);
            gti_command command = {"kernel", result.start_ns, result.end_ns};
            result.commands = &command;
            result.command_count = orders[_i][turn] == 2;
            record(timers[orders[_i][turn]], GPUTIME_BACKEND_OPENCL_BUSY, 1, result);
        }
    }
    timeline all = end_trace();
    ck_assert_uint_eq(all.tracks, 1);
    ck_assert_str_eq(all.slices[0].track, "opencl queue 1 on #0 Test GPU");
    ck_assert_uint_eq(count_inside(&all, "step", ""), STEPS);
    ck_assert_uint_eq(count_inside(&all, "solve", "step"), STEPS);
    ck_assert_uint_eq(count_inside(&all, "fft", "solve"), STEPS);
    ck_assert_uint_eq(count_inside(&all, "kernel", "fft"), STEPS);
    for (size_t i = 0; i < all.count; i++) {
        int64_t start_ns = (int64_t)(base_ns + i / 4 * LENGTH_NS);
        ck_assert(all.slices[i].start_ns - start_ns < 3 &&
                  all.slices[i].end_ns == start_ns + LENGTH_NS);
    }
}

START_TEST(overlapping_timers_get_a_track_each) {
    start_trace();
    gputime_timer *load = gputime_get("load");
    gputime_timer *decode = gputime_get("decode");
    for (int i = 0; i < 100; i++) {
        gputime_start(load, gputime_host());
        gputime_start(decode, gputime_host());
        gputime_stop(i % 2 ? load : decode);
        gputime_stop(i % 2 ? decode : load);
    }
    timeline all = end_trace();
    ck_assert_uint_eq(all.tracks, 2);
    ck_assert_uint_eq(count_inside(&all, "load", "") + count_inside(&all, "decode", ""), 200);
    ASSERT_HAS(all.slices[all.count - 1].track, "(overlap 1)");
}

START_TEST(an_out_of_order_queue_and_a_child_elsewhere) {
    start_trace();
    gputime_timer *step = gti_pool_timer(NULL, "step");
    busy(gti_pool_timer(step, "copy"), 2, 0, 4000);
    gti_command commands[] = {{"first", base_ns + 1000, base_ns + 6000},
                              {"second", base_ns + 2000, base_ns + 9000}};
    gti_result result = between(0, 9000);
    result.commands = commands;
    result.command_count = 2;
    record(step, GPUTIME_BACKEND_OPENCL_BUSY, 1, result);
    busy(step, 1, 8000, 12000);
    timeline all = end_trace();
    ck_assert_uint_eq(all.count, 5);
    ck_assert_uint_eq(all.tracks, 4);
    ck_assert_uint_eq(count_inside(&all, "first", "step"), 1);
    ck_assert_uint_eq(count_inside(&all, "step", ""), 2);
}

/* Whatever comes, each slice is there once, and only ever inside one of its ancestors. */
START_TEST(random_slices_never_nest_falsely) {
    enum { SLICES = 4000 };
    static const char *const names[] = {"a", "ab", "abc", "abd", "ae", "f", "fg"};
    static const int parents[] = {-1, 0, 1, 1, 0, -1, 5};
    start_trace();
    gputime_timer *timers[LENGTH(names)];
    for (size_t i = 0; i < LENGTH(names); i++)
        timers[i] = gti_pool_timer(parents[i] < 0 ? NULL : timers[parents[i]], names[i]);
    unsigned short seed[3] = {1, 2, (unsigned short)_i};
    for (int i = 0; i < SLICES; i++) {
        uint64_t start = (uint64_t)(nrand48(seed) % (300 << 3 * _i)) * 4;
        size_t timer = (size_t)nrand48(seed) % LENGTH(names);
        busy(timers[timer], 1, start,
             start + (uint64_t)nrand48(seed) % (128 >> 2 * strlen(names[timer])) * 4);
    }
    timeline all = end_trace();
    ck_assert_uint_eq(all.count + all.loose, SLICES);
    ck_assert(_i == 0 ? all.loose > 0 : all.loose == 0);
    for (const drawn *slice = all.slices; slice < all.slices + all.count; slice++)
        ck_assert_msg(strncmp(slice->name, slice->parent, strlen(slice->parent)) == 0 &&
                          strcmp(slice->name, slice->parent) != 0,
                      "%s is inside %s", slice->name, slice->parent);
}

START_TEST(more_streams_than_are_remembered) {
    start_trace();
    for (uint64_t round = 0; round < 2; round++)
        for (uintptr_t stream = 1; stream <= 2000; stream++)
            busy(gti_pool_timer(NULL, "step"), stream, 500 * round, 1000 + 500 * round);
    timeline all = end_trace();
    ck_assert_uint_eq(count_inside(&all, "step", ""), 4000);
}

static void time_and_be_killed(void) {
    gputime_set_trace("trace.json");
    for (int i = 0; i < 5000; i++)
        host_region("many");
    usleep(150000);
    host_region("last");
    raise(SIGKILL);
}

START_TEST(a_killed_program_leaves_whole_json) {
    ck_assert_int_eq(WTERMSIG(run_child(time_and_be_killed)), SIGKILL);
    timeline all = read_timeline("trace.json");
    ck_assert_uint_eq(count_inside(&all, "many", ""), 5000);
    ck_assert_uint_eq(count_inside(&all, "last", ""), 1);
}

static void count_error(void *count, const gputime_error *error) {
    (void)error;
    ++*(int *)count;
}

START_TEST(a_full_disk_is_reported_once) {
    int errors = 0;
    gputime_set_error_handler(count_error, &errors);
    start_trace();
    limit_file_size(200000);
    for (int i = 0; i < 10000; i++)
        host_region("many");
    limit_file_size(0);
    ASSERT_STATUS(gputime_set_trace(NULL), GPUTIME_ERROR_IO);
    assert_error_mentions("trace.json\": File too large");
    ck_assert_uint_gt(end_trace().count, 1000);
    ck_assert_int_eq(errors, 1);

    ASSERT_STATUS(gputime_set_trace("missing/trace.json"), GPUTIME_ERROR_IO);
    assert_error_mentions("missing/trace.json\": No such file");
    ASSERT_STATUS(gputime_set_trace("/dev/full"), GPUTIME_ERROR_IO);
    ASSERT_OK(gputime_set_trace(NULL));
}

START_TEST(a_pipe_gets_whole_json_and_may_close) {
    ck_assert(mkfifo("pipe", 0600) == 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    ASSERT_OK(gputime_set_trace("pipe"));
    host_region("step");
    ASSERT_OK(gputime_set_trace(NULL));
    char text[1024] = "";
    ck_assert_int_gt(read(reader, text, sizeof text - 1), 0);
    ck_assert_uint_eq(json_array_size(parse_json(text)), 3);

    ASSERT_OK(gputime_set_trace("pipe"));
    close(reader);
    host_region("step");
    ASSERT_STATUS(gputime_set_trace(NULL), GPUTIME_ERROR_IO);
    assert_error_mentions("Broken pipe");
}

START_TEST(a_trace_being_written_is_left_alone) {
    write_text("trace.json", "another process's");
    int other = open("trace.json", O_RDONLY);
    ck_assert_int_eq(flock(other, LOCK_EX), 0);
    start_trace();
    host_region("first");
    ck_assert_str_eq(read_text("trace.json"), "another process's");
    close(other);
    start_trace();
    ck_assert_uint_eq(read_timeline("trace.2.json").count, 1);
    ck_assert_uint_eq(json_array_size(read_json("trace.json")), 1);
    ASSERT_OK(gputime_set_trace(NULL));
}

START_TEST(a_reused_descriptor_is_left_alone) {
    start_trace();
    struct stat trace;
    ck_assert_int_eq(stat("trace.json", &trace), 0);
    int number = 0;
    while (!gti_is_open_on(number, &trace))
        number++;
    ck_assert_int_eq(dup2(open("mine", O_WRONLY | O_CREAT, 0600), number), number);
    host_region("step");
    ck_assert_uint_eq(end_trace().count, 1);
    ck_assert_int_eq(write(number, "own", 3), 3);
    ck_assert_str_eq(read_text("mine"), "own");
}

START_TEST(a_reset_may_free_the_paths_of_earlier_slices) {
    start_trace();
    for (char name[] = "a"; *name < 'k'; ++*name) {
        GPUTIME_SCOPE("outer", gputime_host());
        host_region(name);
        ASSERT_OK(gputime_reset_all());
        host_region("after");
    }
    timeline all = end_trace();
    ck_assert_uint_eq(all.tracks, 1);
    ck_assert_uint_eq(count_inside(&all, "j", "outer"), 1);
    ck_assert_uint_eq(count_inside(&all, "after", "outer"), 10);
}

void add_trace_tests(TCase *tests) {
    tcase_add_test(tests, threads_have_named_tracks);
    tcase_add_test(tests, parents_hold_more_children_than_are_remembered);
    tcase_add_loop_test(tests, equal_times_nest_in_any_order, 0, 6);
    tcase_add_test(tests, overlapping_timers_get_a_track_each);
    tcase_add_test(tests, an_out_of_order_queue_and_a_child_elsewhere);
    tcase_add_loop_test(tests, random_slices_never_nest_falsely, 0, 3);
    tcase_add_test(tests, more_streams_than_are_remembered);
    tcase_add_test(tests, a_killed_program_leaves_whole_json);
    tcase_add_test(tests, a_full_disk_is_reported_once);
    tcase_add_test(tests, a_pipe_gets_whole_json_and_may_close);
    tcase_add_test(tests, a_trace_being_written_is_left_alone);
    tcase_add_test(tests, a_reset_may_free_the_paths_of_earlier_slices);
    tcase_add_test(tests, a_reused_descriptor_is_left_alone);
}
