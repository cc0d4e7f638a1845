#include "opencl/fixture.h"

#include <sys/wait.h>
#include <unistd.h>

enum { MOST_KEPT = 8192 };

opencl_device device;
gputime_timer *timer;

static cl_event events[MOST_KEPT];
static cl_command_queue queues[MOST_KEPT];
static size_t event_count, queue_count;

cl_event keep(cl_event event) {
    ck_assert_uint_lt(event_count, MOST_KEPT);
    return events[event_count++] = event;
}

cl_command_queue new_queue(cl_command_queue_properties properties) {
    return queues[queue_count++] = opencl_queue(&device, properties);
}

cl_event spin_on(const opencl_device *on, gputime_timer *with, cl_command_queue queue,
                 unsigned microseconds, cl_event gate) {
    cl_event *slot = gputime_next_event(with);
    ck_assert(!slot || !*slot);
    opencl_spin_after(on, queue, microseconds, gate, slot);
    if (!slot)
        return NULL;
    spy_hand_over(*slot);
    CL_OK(clRetainEvent(*slot));
    return keep(*slot);
}

cl_event spin(gputime_timer *with, cl_command_queue queue, unsigned microseconds) {
    return spin_on(&device, with, queue, microseconds, NULL);
}

cl_event one_region(cl_command_queue queue, unsigned microseconds, cl_event gate) {
    ASSERT_OK(gputime_start(timer, gputime_opencl(queue)));
    cl_event event = spin_on(&device, timer, queue, microseconds, gate);
    ASSERT_OK(gputime_stop(timer));
    return event;
}

/* Unlike the library, by walking forward from one end to the next. */
uint64_t union_ns(const cl_event *list, size_t count) {
    uint64_t total = 0;
    for (uint64_t reached = 0;;) {
        uint64_t from = UINT64_MAX;
        uint64_t to = 0;
        for (size_t i = 0; i < count; i++) {
            uint64_t start = opencl_start_ns(list[i]);
            uint64_t end = opencl_end_ns(list[i]);
            if (end > reached && start < from) {
                from = start;
                to = end;
            }
        }
        if (to == 0)
            return total;
        total += to - (from > reached ? from : reached);
        reached = to;
    }
}

gputime_stats assert_counts(gputime_timer *of, uint64_t count, uint64_t dropped,
                            gputime_drop reason) {
    ASSERT_OK(gputime_wait(of, 20000));
    gputime_stats stats = stats_of(of);
    ck_assert_msg(stats.count == count, "%d measured, not %d: %s", (int)stats.count, (int)count,
                  gputime_last_error());
    ck_assert_uint_eq(stats.pending, 0);
    ck_assert_uint_eq(stats.dropped, dropped);
    ck_assert_uint_eq(stats.drops[reason], dropped);
    return stats;
}

static void set_up(void) {
    device = opencl_open();
    timer = gputime_create(GPUTIME_OPENCL);
    ck_assert_ptr_nonnull(timer);
    spy_install();
}

static void tear_down(void) {
    for (size_t i = 0; i < queue_count; i++)
        CL_OK(clFinish(queues[i]));
    if (device.queue)
        CL_OK(clFinish(device.queue));
    gputime_destroy(timer);
    ASSERT_OK(gputime_reset_all());
    ck_assert_int_eq(spy.events, 0);
    ck_assert_int_eq(spy.queues, 0);
    for (size_t i = 0; i < event_count; i++)
        CL_OK(clReleaseEvent(events[i]));
    for (size_t i = 0; i < queue_count; i++)
        CL_OK(clReleaseCommandQueue(queues[i]));
    if (device.queue)
        opencl_close(&device);
}

/* In a child, because a driver does not survive the fork that each test begins with. */
static abilities find_abilities(void) {
    pid_t child = fork();
    if (child == 0) {
        opencl_device other;
        device = opencl_open();
        _exit(32 | !device.runs_in_flush | opencl_open_other(&device, &other) << 1 |
              device.is_pocl << 2);
    }
    int status = 0;
    waitpid(child, &status, 0);
    int found = WEXITSTATUS(status) & 32 ? WEXITSTATUS(status) : 0;
    return (abilities){.can_hold = found & 1, .has_second_device = found & 2, .is_pocl = found & 4};
}

Suite *test_suite(void) {
    if (!opencl_available())
        return NULL;
    abilities able = find_abilities();
    if (!able.can_hold)
        puts("left out: tests that hold a queue, which this driver cannot flush");
    if (!able.has_second_device)
        puts("left out: tests that need a second device");
    (void)fflush(stdout);

    static const struct {
        const char *name;
        void (*add)(TCase *, abilities);
    } groups[] = {{"busy", add_busy_tests},        {"clocks", add_clock_tests},
                  {"faults", add_fault_tests},     {"lifetime", add_lifetime_tests},
                  {"nesting", add_nesting_tests},  {"span", add_span_tests},
                  {"timeline", add_timeline_tests}};
    Suite *suite = suite_create("opencl");
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        TCase *group = tcase_create(groups[i].name);
        tcase_add_checked_fixture(group, set_up, tear_down);
        tcase_set_timeout(group, 30);
        groups[i].add(group, able);
        suite_add_tcase(suite, group);
    }
    return suite;
}
