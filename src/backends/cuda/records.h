/* CUPTI's activity records, as plain ones. */
#ifndef GTI_CUDA_RECORDS_H
#define GTI_CUDA_RECORDS_H

#include <cupti_activity.h>
#include <stdbool.h>

typedef enum gti_cupti_kind { GTI_CUPTI_KERNEL, GTI_CUPTI_COPY, GTI_CUPTI_MEMSET } gti_cupti_kind;

typedef struct gti_cupti_record {
    gti_cupti_kind kind;
    const char *name;          /* a kernel's, mangled; or such as "copy host to device" */
    uint64_t start_ns, end_ns; /* on gti_now()'s clock */
    uint64_t bytes;
    /* Of the call that enqueued it. Before 13.5 it is 0 in the body of a conditional node. */
    uint32_t correlation;
    int device;      /* the ordinal, for gti_cu_device */
    uint32_t stream; /* CUPTI's id */
    uint32_t graph;  /* CUPTI's id of the executable graph; 0 outside one */
    uint64_t node;   /* and of its node: the graph's id, shifted by 32, and an index */
    uint32_t mark;   /* the value of one of the library's marks, else 0 */
    bool timed;      /* false if it had not finished, or CUPTI lost its times */
    bool ours;       /* a mark, or one of the library's own timestamp kernels */
    bool read_ahead; /* its buffer is still out, and every record before it has been heard */
} gti_cupti_record;

/* A mark is a memset of one word, whose value is this and a number. */
#define GTI_MARK_SIGN 0x7D300000U
#define GTI_MARK_NUMBER 0x000FFFFFU

/* Whether this CUPTI's records have the layouts that are read here. */
bool gti_cupti_knows_layouts(uint32_t version);

/* False for a record of another kind. */
bool gti_cupti_read(const CUpti_Activity *, gti_cupti_record *);

#endif
