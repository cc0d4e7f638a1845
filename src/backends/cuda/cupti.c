#include "backends/cuda/cupti.h"

#include "backends/cuda/calls.h"
#include "backends/cuda/records.h"
#include "platform/clock.h"
#include "platform/library.h"
#include "platform/lock.h"

#include <cupti.h>
#include <stdlib.h>

#define CUPTI_FUNCTIONS(X)                                                                         \
    X(GetVersion)                                                                                  \
    X(GetResultString)                                                                             \
    X(Subscribe)                                                                                   \
    X(Unsubscribe)                                                                                 \
    X(GetCallbackName)                                                                             \
    X(EnableCallback)                                                                              \
    X(ActivitySetAttribute)                                                                        \
    X(ActivityRegisterCallbacks)                                                                   \
    X(ActivityRegisterTimestampCallback)                                                           \
    X(ActivityEnable)                                                                              \
    X(ActivityDisable)                                                                             \
    X(ActivityFlushAll)                                                                            \
    X(ActivityGetNextRecord)                                                                       \
    X(ActivityGetNumDroppedRecords)

#define FIELD(name) __typeof__(cupti##name) *(name);
static struct { CUPTI_FUNCTIONS(FIELD) } cupti;

enum {
    BUFFER_BYTES = 256 * 1024, /* some 1,200 kernels */
    SPARE_BUFFERS = 8,
    CALLBACK_IDS = 2048,
    PER_THREAD_BUFFERS = 9 /* an attribute that came with 12.3 */
};

typedef struct buffer {
    struct buffer *next;
    uint64_t number;
    uint8_t *bytes;
} buffer;

static gti_lock load_lock = {.level = GTI_LEVEL_BACKEND};
static atomic_uint loaded_in; /* a generation */
static unsigned shares;
static bool functions_found;
static uint32_t version;
static bool peer_copies_missed;
static gti_failure unusable; /* for good, unlike a subscription that is taken */
static CUpti_SubscriberHandle subscriber;
static _Atomic(const gti_cupti_watcher *) watcher;
static _Atomic(gti_cupti_listener *) listeners;
static gti_cu_call_shape shapes[CALLBACK_IDS];

static gti_lock buffers_lock = {.level = GTI_LEVEL_LEAF};
static buffer *out, *spare;
static unsigned spare_count;
static _Atomic uint64_t newest;
static _Atomic uint64_t being_filled; /* the newest while it is out, else 0 */

#define EACH_LISTENER(listener)                                                                    \
    for (gti_cupti_listener * (listener) = atomic_load(&listeners); (listener);                    \
         (listener) = (listener)->next)

void gti_cupti_listen(gti_cupti_listener *listener) {
    listener->next = atomic_load(&listeners);
    while (!atomic_compare_exchange_weak(&listeners, &listener->next, listener))
        continue;
}

uint64_t gti_cupti_newest_buffer(void) {
    return atomic_load_explicit(&newest, memory_order_relaxed);
}

bool gti_cupti_buffers_out(uint64_t first, uint64_t last) {
    uint64_t filling = atomic_load(&being_filled);
    if (filling && filling >= first && filling <= last) /* the usual answer, without the lock */
        return true;
    gti_acquire(&buffers_lock);
    const buffer *found = out;
    while (found && (found->number < first || found->number > last))
        found = found->next;
    gti_release(&buffers_lock);
    return found != NULL;
}

static void CUPTIAPI lend_buffer(uint8_t **bytes, size_t *size, size_t *most_records) {
    gti_acquire(&buffers_lock);
    buffer *lent = spare;
    if (lent) {
        spare = lent->next;
        spare_count--;
    } else if ((lent = malloc(sizeof *lent)) && !(lent->bytes = malloc(BUFFER_BYTES))) {
        free(lent);
        lent = NULL;
    }
    if (lent) {
        lent->number = atomic_fetch_add(&newest, 1) + 1;
        atomic_store(&being_filled, lent->number);
        lent->next = out;
        out = lent;
    }
    gti_release(&buffers_lock);
    *bytes = lent ? lent->bytes : NULL;
    *size = lent ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void take_back(const uint8_t *bytes) {
    gti_acquire(&buffers_lock);
    buffer **link = &out;
    while (*link && (*link)->bytes != bytes)
        link = &(*link)->next;
    buffer *returned = *link; /* NULL if a tool before us had lent it */
    if (returned) {
        *link = returned->next;
        if (returned->number == atomic_load(&being_filled))
            atomic_store(&being_filled, 0);
        if (spare_count < SPARE_BUFFERS) {
            returned->next = spare;
            spare = returned;
            spare_count++;
        } else {
            free(returned->bytes);
            free(returned);
        }
    }
    gti_release(&buffers_lock);
}

static void tell_of_losses(size_t records) {
    EACH_LISTENER (listener)
        if (records && listener->lost)
            listener->lost(records);
}

void gti_cupti_check_losses(void) {
    size_t lost = 0;
    bool known = cupti.ActivityGetNumDroppedRecords(NULL, 0, &lost) == CUPTI_SUCCESS;
    tell_of_losses(known ? lost : 1);
}

static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t *bytes, size_t size,
                                 size_t used) {
    (void)context, (void)stream, (void)size;
    CUpti_Activity *activity = NULL;
    CUptiResult code = CUPTI_ERROR_MAX_LIMIT_REACHED; /* the end of the buffer */
    while (used && (code = cupti.ActivityGetNextRecord(bytes, used, &activity)) == CUPTI_SUCCESS) {
        gti_cupti_record record;
        if (gti_cupti_read(activity, &record))
            EACH_LISTENER (listener)
                listener->record(&record);
    }
    tell_of_losses(code != CUPTI_ERROR_MAX_LIMIT_REACHED);
    gti_cupti_check_losses();
    take_back(bytes);
    EACH_LISTENER (listener)
        if (listener->returned)
            listener->returned();
}

static void CUPTIAPI on_call(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *details) {
    (void)user;
    const gti_cupti_watcher *watching = atomic_load_explicit(&watcher, memory_order_acquire);
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= CALLBACK_IDS || !watching)
        return;
    const CUpti_CallbackData *call = details;
    static _Thread_local uint32_t entered; /* its correlation id; these calls do not nest */
    if (call->callbackSite == CUPTI_API_ENTER) {
        if (watching->enter(&(gti_cupti_call){
                .correlation = call->correlationId,
                .current = call->context,
                .stream.handle = gti_cu_stream_in(&shapes[id], call->functionParams),
                .one_record = shapes[id].is_kernel,
                .may_go_unrecorded = shapes[id].is_copy && peer_copies_missed,
            }))
            entered = call->correlationId;
    } else if (entered == call->correlationId) {
        watching->leave(entered, *(const CUresult *)call->functionReturnValue == CUDA_SUCCESS);
    }
}

static bool refuse(gti_failure *failure, CUptiResult code, const char *what) {
    gti_fail(failure, GPUTIME_ERROR_UNAVAILABLE, GPUTIME_DROP_REFUSED, what);
    if (code != CUPTI_SUCCESS) {
        failure->driver_code = (int)code;
        if (cupti.GetResultString(code, &failure->driver_name) != CUPTI_SUCCESS)
            failure->driver_name = "unknown CUPTI error";
    }
    return false;
}

static void *open_cupti(char *reason, size_t size) {
    static const char *const names[] = {"libcupti.so.13",
                                        "libcupti.so.12",
                                        "libcupti.so",
                                        "/usr/local/cuda/lib64/libcupti.so",
                                        "/usr/local/cuda/extras/CUPTI/lib64/libcupti.so",
                                        NULL};
    const char *chosen = secure_getenv("GPUTIME_CUPTI");
    if (chosen && chosen[0])
        return gti_open_library((const char *const[]){chosen, NULL}, reason, size);
    int driver = 0;
    gti_cu.DriverGetVersion(&driver);
    return gti_open_library(names + (driver < 13000), reason, size);
}

static bool find_functions(gti_failure *failure) {
    static char message[512];
    char reason[256];
    void *library = open_cupti(reason, sizeof reason);
    if (!library) {
        (void)snprintf(message, sizeof message,
                       "busy time needs CUPTI (%s): install the CUDA Toolkit's and name it in "
                       "GPUTIME_CUPTI, or use gputime_cuda",
                       reason);
        return refuse(failure, CUPTI_SUCCESS, message);
    }
    bool found = true;
#define FIND(name) found &= gti_find_function(library, "cupti" #name, &cupti.name);
    CUPTI_FUNCTIONS(FIND)
    if (found && cupti.GetVersion(&version) == CUPTI_SUCCESS && gti_cupti_knows_layouts(version))
        return true;
    (void)snprintf(message, sizeof message,
                   "the record layouts of CUPTI version %u are unknown: update gputime, name "
                   "another CUPTI in GPUTIME_CUPTI, or use gputime_cuda",
                   version);
    return refuse(failure, CUPTI_SUCCESS, message);
}

/* With peer records on and one sequence of buffers, CUPTI 13.0 and 13.1 make the program's next
 * graph fault (719) if a flush follows a copy within a device. 12.8 and 13.4 do not. */
bool gti_cupti_records_peer_copies(void) {
    return version < 130000 || version >= 130400;
}

static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET,
                                           CUPTI_ACTIVITY_KIND_MEMCPY2};
static size_t enabled; /* of those */

static void stop_recording(void) {
    while (enabled)
        cupti.ActivityDisable(kinds[--enabled]);
}

static CUptiResult start_recording(void) {
    size_t wanted = sizeof kinds / sizeof *kinds - !gti_cupti_records_peer_copies();
    /* One sequence of buffers for all threads. A CUPTI without the attribute has only that. */
    uint8_t no = 0;
    size_t size = sizeof no;
    CUptiResult code =
        cupti.ActivitySetAttribute((CUpti_ActivityAttribute)PER_THREAD_BUFFERS, &size, &no);
    if (code == CUPTI_SUCCESS || code == CUPTI_ERROR_INVALID_PARAMETER)
        code = cupti.ActivityRegisterTimestampCallback(gti_now);
    if (code == CUPTI_SUCCESS)
        code = cupti.ActivityRegisterCallbacks(lend_buffer, read_buffer);
    while (code == CUPTI_SUCCESS && enabled < wanted) {
        code = cupti.ActivityEnable(kinds[enabled]);
        enabled += code == CUPTI_SUCCESS;
    }
    if (code != CUPTI_SUCCESS)
        stop_recording();
    return code;
}

static bool subscribe(gti_failure *failure) {
    if (!functions_found && (unusable.status || !find_functions(&unusable))) {
        *failure = unusable;
        return false;
    }
    functions_found = true;
    gti_pin_library();
    CUptiResult code = cupti.Subscribe(&subscriber, on_call, NULL);
    if (code == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return refuse(failure, code,
                      "CUPTI is in use by another tool, such as Nsight, compute-sanitizer or a "
                      "framework's profiler: run without it, or use gputime_cuda");
    if (code == CUPTI_SUCCESS && (code = start_recording()) != CUPTI_SUCCESS)
        cupti.Unsubscribe(subscriber);
    if (code != CUPTI_SUCCESS)
        return refuse(failure, code, "CUPTI cannot record here: use gputime_cuda");
    atomic_store(&loaded_in, gti_generation);
    return true;
}

bool gti_cupti_attach(gti_failure *failure) {
    if (!gti_cu_resolve(failure))
        return false;
    GTI_DEFER_CANCELLATION;
    gti_acquire(&load_lock);
    bool attached = shares || subscribe(failure);
    shares += attached;
    gti_release(&load_lock);
    return attached;
}

void gti_cupti_detach(void) {
    GTI_DEFER_CANCELLATION;
    gti_acquire(&load_lock);
    if (atomic_load(&loaded_in) == gti_generation && --shares == 0) {
        atomic_store(&watcher, NULL);
        stop_recording();
        gti_cupti_flush(true);
        cupti.Unsubscribe(subscriber);
        atomic_store(&loaded_in, 0);
    }
    gti_release(&load_lock);
}

/* By name, so that a call which is newer than this build is noticed rather than missed. */
static CUptiResult enable_callbacks(void) {
    int devices = 0;
    peer_copies_missed = !gti_cupti_records_peer_copies() &&
                         (gti_cu.DeviceGetCount(&devices) != CUDA_SUCCESS || devices > 1);
    for (CUpti_CallbackId id = 1; id < CALLBACK_IDS; id++) {
        const char *name = NULL;
        CUptiResult code = cupti.GetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name);
        if (code == CUPTI_SUCCESS && name && gti_cu_shape_of(name, &shapes[id]))
            code = cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
        if (code != CUPTI_SUCCESS && code != CUPTI_ERROR_INVALID_PARAMETER)
            return code;
    }
    return CUPTI_SUCCESS;
}

bool gti_cupti_watch(const gti_cupti_watcher *wanted, gti_failure *failure) {
    gti_acquire(&load_lock);
    CUptiResult code = atomic_load(&watcher) ? CUPTI_SUCCESS : enable_callbacks();
    if (code == CUPTI_SUCCESS)
        atomic_store(&watcher, wanted);
    gti_release(&load_lock);
    return code == CUPTI_SUCCESS ||
           refuse(failure, code, "CUPTI cannot watch launches here: use gputime_cuda");
}

void gti_cupti_flush(bool force) {
    if (atomic_load(&loaded_in) == gti_generation && gti_cupti_buffers_out(0, UINT64_MAX))
        cupti.ActivityFlushAll(force ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
}
