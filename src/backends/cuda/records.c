#include "backends/cuda/records.h"

#include "backends/cuda/stamps.h"

#include <string.h>

/* The structs below are those of CUDA 12.0. The fields read here have kept their places up to
 * 13.5; compare the headers of a later version before raising NEWEST. */
enum { OLDEST = 18, NEWEST_OF_12 = 28, OLDEST_OF_13 = 130000, NEWEST = 130599 };

bool gti_cupti_knows_layouts(uint32_t version) {
    return (version >= OLDEST && version <= NEWEST_OF_12) ||
           (version >= OLDEST_OF_13 && version <= NEWEST);
}

static const char *copy_name(unsigned kind) {
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return "copy host to device";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return "copy device to host";
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return "copy host to host";
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return "copy peer to peer";
    case CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN:
        return "copy";
    default:
        return "copy device to device";
    }
}

#define RECORD(from, kind_, name_, bytes_)                                                         \
    (gti_cupti_record) {                                                                           \
        .kind = (kind_), .name = (name_), .bytes = (bytes_), .start_ns = (from)->start,            \
        .end_ns = (from)->end, .correlation = (from)->correlationId,                               \
        .device = (int)(from)->deviceId, .stream = (from)->streamId, .graph = (from)->graphId,     \
        .node = (from)->graphNodeId, .timed = (from)->start != 0 && (from)->end >= (from)->start   \
    }

bool gti_cupti_read(const CUpti_Activity *activity, gti_cupti_record *record) {
    if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        const CUpti_ActivityKernel9 *kernel = (const void *)activity;
        *record = RECORD(kernel, GTI_CUPTI_KERNEL, kernel->name ? kernel->name : "kernel", 0);
        record->ours = strncmp(record->name, GTI_STAMP_PREFIX, sizeof GTI_STAMP_PREFIX - 1) == 0;
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        const CUpti_ActivityMemcpy5 *copy = (const void *)activity;
        *record = RECORD(copy, GTI_CUPTI_COPY, copy_name(copy->copyKind), copy->bytes);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
        const CUpti_ActivityMemcpyPtoP4 *copy = (const void *)activity;
        *record = RECORD(copy, GTI_CUPTI_COPY, copy_name(copy->copyKind), copy->bytes);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        const CUpti_ActivityMemset4 *fill = (const void *)activity;
        *record = RECORD(fill, GTI_CUPTI_MEMSET, "memset", fill->bytes);
        record->ours = fill->bytes == sizeof fill->value && !fill->graphId &&
                       (fill->value & ~GTI_MARK_NUMBER) == GTI_MARK_SIGN;
        record->mark = record->ours ? fill->value : 0;
    } else {
        return false;
    }
    return true;
}
