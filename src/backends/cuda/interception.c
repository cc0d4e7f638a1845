/* CUDA under `gputime run`: each of CUPTI's records becomes a sample of its kernel or transfer. */
#include "backends/cuda/api.h"
#include "backends/cuda/buffers.h"
#include "backends/cuda/cupti.h"
#include "platform/clock.h"
#include "platform/thread.h"

#include <stdatomic.h>

/* For commands that are still running at exit, when the driver's own teardown is near. */
enum { EXIT_WAIT_NS = 250000000 };

static atomic_uint started_in; /* a generation */
static atomic_bool forcing;

static const gti_failure lost = {.status = GPUTIME_ERROR_DRIVER,
                                 .drop = GPUTIME_DROP_RECORDS_LOST,
                                 .what = "CUPTI lost a command's record or its times"};

static void notice_second_device(int ordinal) {
    static atomic_int first = -1;
    static atomic_flag noted = ATOMIC_FLAG_INIT;
    int seen = -1;
    if (!atomic_compare_exchange_strong(&first, &seen, ordinal) && seen != ordinal &&
        !gti_cupti_records_peer_copies() && !atomic_flag_test_and_set(&noted))
        gti_intercepted_note(
            "any copy from one GPU to another",
            "this CUPTI cannot record it safely; name 13.4 or later in GPUTIME_CUPTI");
}

static void hear_record(const gti_cupti_record *record) {
    if (record->ours)
        return;
    notice_second_device(record->device);
    gti_result result = {0};
    gti_place place = {gti_cu_device(record->device, &result.failure), record->stream + 1U};
    if (place.device && !record->timed) {
        result.failure = atomic_load(&forcing) ? gti_intercepted_ended() : lost;
    } else if (place.device) {
        result = (gti_result){.duration_ns = record->end_ns - record->start_ns,
                              .start_ns = record->start_ns,
                              .end_ns = record->end_ns};
    }
    gti_record_command(
        &(gti_ended){.name = record->name,
                     .backend = &gti_cuda_busy,
                     .place = place,
                     .result = result,
                     .ran = {record->start_ns, record->end_ns},
                     .kind = record->kind == GTI_CUPTI_KERNEL ? GTI_COMPUTE : GTI_TRANSFER,
                     .bytes = record->bytes});
}

static void hear_losses(size_t records, const char *why) {
    gti_result result = {.failure = lost};
    result.failure.what = why;
    while (records--)
        gti_record_command(
            &(gti_ended){.name = "[unknown]", .backend = &gti_cuda_busy, .result = result});
}

static void collect(void) {
    gti_cupti_flush(false);
}

static void finish(void) {
    if (atomic_load(&started_in) != gti_generation)
        return;
    uint64_t began = gti_now();
    collect();
    while (gti_cupti_buffers_out(0, UINT64_MAX) && gti_now() - began < EXIT_WAIT_NS) {
        gti_back_off(EXIT_WAIT_NS);
        collect();
    }
    atomic_store(&forcing, true);
    gti_cupti_flush(true);
    gti_cupti_check_losses();
    gti_failure failure;
    if (!gti_cupti_works(&failure))
        gti_intercepted_note("some of CUDA", failure.what);
}

bool gti_cu_attach(void *unused) {
    (void)unused;
    static gti_cupti_listener listener = {
        .record = hear_record, .lost = hear_losses, .wants_all = true};
    static gti_source source = {.collect = collect, .finish = finish};
    static atomic_flag tried = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&tried))
        return true;
    gti_cupti_listen(&listener);
    gti_failure failure;
    if (!gti_cupti_attach(&failure)) {
        gti_intercepted_note("CUDA", failure.what);
        return false;
    }
    atomic_store(&started_in, gti_generation);
    gti_intercepted_join(&source);
    gti_pool_driver_started();
    return true;
}
