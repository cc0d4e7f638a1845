/* CUPTI: loading it, holding its one subscription, and turning its buffers into plain records.
 *
 * CUPTI reserves a command's record while the call that enqueues it runs, in the buffer that it
 * asked for last, and an unforced flush returns a buffer only when all its records are complete.
 * Buffers are numbered here, so that a call knows when it has heard everything. */
#ifndef GTI_CUDA_CUPTI_H
#define GTI_CUDA_CUPTI_H

#include "backends/cuda/context.h"

typedef enum gti_cupti_kind { GTI_CUPTI_KERNEL, GTI_CUPTI_COPY, GTI_CUPTI_MEMSET } gti_cupti_kind;

typedef struct gti_cupti_record {
    gti_cupti_kind kind;
    const char *name;          /* a kernel's, mangled; or such as "copy host to device" */
    uint64_t start_ns, end_ns; /* on gti_now()'s clock */
    uint64_t bytes;
    uint32_t correlation; /* of the call that enqueued it */
    int device;           /* the ordinal, for gti_cu_device */
    uint32_t stream;      /* CUPTI's id */
    bool timed;           /* false if it had not finished, or CUPTI lost its times */
    bool ours;            /* one of the library's own timestamp kernels */
} gti_cupti_record;

/* Takes a share of CUPTI. The first subscribes and starts recording; when the last goes, every
 * record is delivered and CUPTI is free for other tools. Safe inside InitializeInjection. Any
 * thread. */
bool gti_cupti_attach(gti_failure *);
void gti_cupti_detach(void);

/* After a load: false if this CUPTI cannot safely record copies from one device to another. */
bool gti_cupti_records_peer_copies(void);

/* Has finished records delivered; forcing also delivers unfinished ones, untimed. Does nothing
 * before a load or in a forked child. Hold no lock that a listener takes. */
void gti_cupti_flush(bool force);

/* Hears of the records of each buffer, on CUPTI's thread and with no lock held. It must not flush,
 * so it must not read a timer. */
typedef struct gti_cupti_listener {
    void (*record)(const gti_cupti_record *);
    void (*lost)(size_t records); /* optional: records that CUPTI had no room for */
    void (*returned)(void);       /* optional: the buffer no longer counts as out */
    struct gti_cupti_listener *next;
} gti_cupti_listener;

/* Adds a listener, which must last for good. Add it before the load to hear everything. */
void gti_cupti_listen(gti_cupti_listener *);

/* Tells the listeners if CUPTI has lost records since they were last told. */
void gti_cupti_check_losses(void);

/* The number of the buffer that CUPTI asked for last, and whether any buffer in a range is out. */
uint64_t gti_cupti_newest_buffer(void);
bool gti_cupti_buffers_out(uint64_t first, uint64_t last);

/* A driver call that puts work on a stream. */
typedef struct gti_cupti_call {
    uint32_t correlation;
    /* Its handle and context are NULL if they cannot be told, as for a call newer than this build.
     * A watcher gets the handle alone, and the thread's `current` context. */
    gti_cu_stream stream;
    CUcontext current;
    bool one_record;        /* a kernel launch */
    bool may_go_unrecorded; /* a copy, which may be between devices where those give no record */
} gti_cupti_call;

/* Both run on the calling thread, around the call; `leave` only if `enter` returned true. */
typedef struct gti_cupti_watcher {
    bool (*enter)(gti_cupti_call *);
    void (*leave)(uint32_t correlation, bool succeeded);
} gti_cupti_watcher;

/* Sets the one watcher, which must last for good, until the last detach. Hold a share. */
bool gti_cupti_watch(const gti_cupti_watcher *, gti_failure *);

#endif
