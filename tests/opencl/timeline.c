/* Regions and commands on the host's clock. */
#include "core/pool.h"
#include "opencl/fixture.h"
#include "platform/clock.h"

#include <string.h>

/* A probe is at most this wide, however loaded the machine, in one of its tries. */
enum { SLACK_NS = 2000000 };

static gti_result slices[3];
static gti_command commands[2];

static void hear(const gti_slice *slice) {
    slices[slice->node->depth - 1] = *slice->result;
    if (slice->result->command_count == 2)
        memcpy(commands, slice->result->commands, sizeof commands);
}

START_TEST(slices_nest_on_the_hosts_clock) {
    static const char bytes[OPENCL_BUFFER_SIZE];
    ck_assert(gputime_is_enabled());
    gti_pool_set_sink(hear);
    uint64_t before_ns = gti_now();
    ASSERT_OK(gputime_push("span", gputime_opencl_span(device.queue)));
    ASSERT_OK(gputime_push("outer", gputime_opencl(device.queue)));
    ASSERT_OK(gputime_push("inner", gputime_opencl(device.queue)));
    cl_event *slot = GPUTIME_NEXT_EVENT();
    CL_OK(clEnqueueWriteBuffer(device.queue, device.buffer, CL_FALSE, 0, sizeof bytes, bytes, 0,
                               NULL, slot));
    spy_hand_over(*slot);
    cl_event kernel = spin(gputime_current(), device.queue, 1000);
    for (int i = 0; i < 3; i++)
        ASSERT_OK(gputime_pop());
    ck_assert_uint_eq(spy.flushes, 0);
    ASSERT_OK(gputime_wait_all(20000));
    uint64_t after_ns = gti_now();

    ck_assert_uint_ge(slices[0].start_ns + SLACK_NS, before_ns);
    ck_assert_uint_le(slices[0].end_ns, after_ns + SLACK_NS);
    ck_assert_uint_le(slices[0].start_ns, slices[1].start_ns);
    ck_assert_uint_ge(slices[0].end_ns, slices[1].end_ns);
    ck_assert_uint_eq(slices[1].start_ns, slices[2].start_ns);
    ck_assert_uint_eq(slices[1].end_ns, slices[2].end_ns);
    ck_assert_uint_eq(slices[1].command_count, 0);
    ck_assert_uint_eq(slices[2].command_count, 2);
    ck_assert_str_eq(commands[0].name, "write buffer");
    ck_assert_str_eq(commands[1].name, "kernel");
    ck_assert_uint_eq(commands[0].start_ns, slices[2].start_ns);
    ck_assert_uint_eq(commands[1].end_ns, slices[2].end_ns);
    ck_assert_double_eq_tol((double)(commands[1].end_ns - commands[1].start_ns),
                            (double)union_ns(&kernel, 1), 50000);
}
END_TEST

void add_timeline_tests(TCase *group, abilities able) {
    (void)able;
    tcase_add_test(group, slices_nest_on_the_hosts_clock);
}
