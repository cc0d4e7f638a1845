#include "backends/cuda/cupti_library.h"

#include "backends/cuda/records.h"
#include "platform/library.h"
#include "platform/lock.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { VERSION_13 = 130000, OLDEST_DEVICE_OF_13 = 75, MESSAGE_SIZE = 512 };

gti_cupti_library gti_cupti;

typedef enum support { ALL_DEVICES, SOME_DEVICES, NO_DEVICE } support;

typedef struct search {
    bool (*take)(const gti_cupti_library *, gti_failure *);
    support wanted;
    gti_failure refusal;       /* by the first that was offered */
    char unfit[MESSAGE_SIZE];  /* why the first that loaded was not offered */
    char absent[MESSAGE_SIZE]; /* why the first that did not load did not */
} search;

static bool unavailable(gti_failure *failure, const char *what) {
    return gti_fail(failure, GPUTIME_ERROR_UNAVAILABLE, GPUTIME_DROP_REFUSED, what);
}

bool gti_cupti_refuse(const gti_cupti_library *library, CUptiResult code, const char *what,
                      gti_failure *failure) {
    unavailable(failure, what);
    failure->driver_code = (int)code;
    if (library->GetResultString(code, &failure->driver_name) != CUPTI_SUCCESS)
        failure->driver_name = "unknown CUPTI error";
    return false;
}

static bool is_too_old_for_13(CUdevice device) {
    int major = 0;
    int minor = 0;
    return !gti_cu.DeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                      device) &&
           !gti_cu.DeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                                      device) &&
           10 * major + minor < OLDEST_DEVICE_OF_13;
}

/* Inside cuInit there are no devices to ask yet. */
static support support_of(uint32_t version) {
    int count = 0;
    int too_old = 0;
    if (version >= VERSION_13 && gti_cu_is_loaded() && !gti_cu.DeviceGetCount(&count))
        for (int device = 0; device < count; device++)
            too_old += is_too_old_for_13(device);
    if (!too_old)
        return ALL_DEVICES;
    return too_old < count ? SOME_DEVICES : NO_DEVICE;
}

static bool find_functions(void *handle, gti_cupti_library *library) {
    bool found = true;
#define FIND(name) found &= gti_find_function(handle, "cupti" #name, &library->name);
    GTI_CUPTI_FUNCTIONS(FIND)
    gti_find_function(handle, "cuptiGetGraphExecId", &library->GetGraphExecId);
    return found && library->GetVersion(&library->version) == CUPTI_SUCCESS;
}

static bool offer(search *state, void *handle) {
    gti_cupti_library library = {0};
    bool known = find_functions(handle, &library) && gti_cupti_knows_layouts(library.version);
    if (known && support_of(library.version) == state->wanted)
        return state->take(&library, state->refusal.status ? &(gti_failure){0} : &state->refusal);
    if (!state->unfit[0])
        (void)snprintf(state->unfit, sizeof state->unfit,
                       known ? "CUPTI version %u does not support GPUs before Turing: name a CUPTI "
                               "of CUDA 12 in GPUTIME_CUPTI, or use gputime_cuda"
                             : "the record layouts of CUPTI version %u are unknown: update "
                               "gputime, name another CUPTI in GPUTIME_CUPTI, or use gputime_cuda",
                       library.version);
    return false;
}

/* Another tool's hold is on the driver, so no other CUPTI would work. */
static bool is_taken(const search *state) {
    return state->refusal.driver_code == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

static bool offer_each(search *state, const char *const *names) {
    enum { MOST = 16 };
    void *offered[MOST];
    size_t count = 0;
    for (int mode = RTLD_NOLOAD, round = 0; round < 2; round++, mode = 0) {
        for (const char *const *name = names; *name && !is_taken(state); name++) {
            void *handle = dlopen(*name, RTLD_LAZY | mode);
            if (!handle && !mode && !state->absent[0])
                (void)snprintf(state->absent, sizeof state->absent,
                               "busy time needs CUPTI (%.256s): install the CUDA Toolkit's and "
                               "name it in GPUTIME_CUPTI, or use gputime_cuda",
                               dlerror());
            for (size_t i = 0; i < count; i++)
                if (offered[i] == handle)
                    handle = NULL;
            if (handle && offer(state, offered[count++] = handle))
                return true;
        }
    }
    return false;
}

/* A machine's libraries stay as they are, so a search that finds none to offer is made once. */
static bool recall(gti_failure *failure, const char *message) {
    static gti_lock lock = {.level = GTI_LEVEL_LEAF};
    static char kept[MESSAGE_SIZE];
    gti_acquire(&lock);
    if (message && !kept[0])
        (void)snprintf(kept, sizeof kept, "%s", message);
    bool failed = kept[0];
    gti_release(&lock);
    return !failed || unavailable(failure, kept);
}

bool gti_cupti_search(bool (*take)(const gti_cupti_library *, gti_failure *),
                      gti_failure *failure) {
    static const char *const usual[] = {"libcupti.so.13",
                                        "libcupti.so.12",
                                        "libcupti.so",
                                        "/usr/local/cuda/lib64/libcupti.so",
                                        "/usr/local/cuda/extras/CUPTI/lib64/libcupti.so",
                                        "/usr/local/cuda-12/lib64/libcupti.so",
                                        "/usr/local/cuda-12/extras/CUPTI/lib64/libcupti.so",
                                        NULL};
    if (!recall(failure, NULL))
        return false;
    int driver = 0;
    gti_cu.DriverGetVersion(&driver);
    const char *const chosen[] = {secure_getenv("GPUTIME_CUPTI"), NULL};
    const char *const *names = chosen[0] && chosen[0][0] ? chosen : usual + (driver < 13000);
    search state = {.take = take, .wanted = ALL_DEVICES};
    if (offer_each(&state, names))
        return true;
    state.wanted = SOME_DEVICES;
    if (offer_each(&state, names))
        return true;
    *failure = state.refusal;
    return !failure->status && recall(failure, state.unfit[0] ? state.unfit : state.absent);
}
