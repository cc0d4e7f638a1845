#include "backends/opencl/loader.h"
#include "platform/library.h"
#include "platform/lock.h"

#include <stdio.h>
#include <string.h>

cl_icd_dispatch gti_cl;

static gti_lock lock = {.level = GTI_LEVEL_LEAF};
static atomic_uint loaded_in; /* the generation that first loaded, or 0 */
static atomic_bool tried, resolved;
static char why_not[512];

enum { WHY_SIZE = sizeof why_not };

static bool resolve(cl_icd_dispatch *table, char why[static WHY_SIZE]) {
    static const char *const names[] = {"libOpenCL.so.1", "libOpenCL.so", NULL};
#define ENTRY(name) {#name, offsetof(cl_icd_dispatch, name)},
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {GTI_CL_FUNCTIONS(ENTRY)};
#undef ENTRY

    char reason[256];
    void *library = gti_open_library(names, reason, sizeof reason);
    if (!library) {
        (void)snprintf(why, WHY_SIZE,
                       "no OpenCL loader (%s); install one, such as ocl-icd-libopencl1", reason);
        return false;
    }
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (!gti_find_function(library, functions[i].name, (char *)table + functions[i].offset)) {
            (void)snprintf(why, WHY_SIZE,
                           "the OpenCL loader has no %s; OpenCL 1.2 or later is needed",
                           functions[i].name);
            return false;
        }
    }
    return true;
}

/* Under no lock, since opening a library runs constructors and waits for other threads' own. */
GTI_RARE static void try_loading(void) {
    GTI_DEFER_CANCELLATION;
    cl_icd_dispatch table = {0};
    char why[WHY_SIZE] = "";
    bool found = resolve(&table, why);
    gti_acquire(&lock);
    if (!tried) {
        gti_cl = table;
        resolved = found;
        memcpy(why_not, why, sizeof why);
        tried = true;
    }
    gti_release(&lock);
}

bool gti_cl_is_loaded(void) {
    return atomic_load_explicit(&loaded_in, memory_order_acquire) == gti_generation;
}

bool gti_cl_load(gti_failure *failure) {
    if (gti_cl_is_loaded())
        return true;
    if (!tried)
        try_loading();
    bool usable = resolved;
    if (usable)
        atomic_compare_exchange_strong(&loaded_in, &(unsigned){0}, gti_generation);

    if (gti_cl_is_loaded())
        return true;
    return gti_fail(failure, GPUTIME_ERROR_UNAVAILABLE, GPUTIME_DROP_REFUSED,
                    usable ? "OpenCL cannot be timed in a child that was forked after its parent "
                             "had loaded it; fork first, or exec"
                           : why_not);
}

void gti_cl_bypass_layer(const cl_icd_dispatch *below) {
    gti_acquire(&lock);
#define COPY(name) gti_cl.name = below->name;
    GTI_CL_FUNCTIONS(COPY)
#undef COPY
    resolved = true;
    tried = true;
    gti_release(&lock);
}

static cl_int refuse_query(cl_event event, cl_uint what, size_t size, void *value,
                           size_t *needed) { // NOLINT(readability-non-const-parameter)
    (void)event, (void)what, (void)size, (void)value, (void)needed;
    return CL_INVALID_OPERATION;
}

static cl_int refuse_event(cl_event event) {
    (void)event;
    return CL_INVALID_OPERATION;
}

static cl_int refuse_queue(cl_command_queue queue) {
    (void)queue;
    return CL_INVALID_OPERATION;
}

void gti_cl_loader_ends(void) {
    gti_cl.clGetEventInfo = gti_cl.clGetEventProfilingInfo = refuse_query;
    gti_cl.clReleaseEvent = refuse_event;
    gti_cl.clFlush = gti_cl.clReleaseCommandQueue = refuse_queue;
}

const char *gti_cl_error_name(cl_int code) {
#define NAMED(name)                                                                                \
    { name, #name }
    static const struct {
        cl_int code;
        const char *name;
    } errors[] = {
        NAMED(CL_DEVICE_NOT_FOUND),
        NAMED(CL_DEVICE_NOT_AVAILABLE),
        NAMED(CL_COMPILER_NOT_AVAILABLE),
        NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
        NAMED(CL_OUT_OF_RESOURCES),
        NAMED(CL_OUT_OF_HOST_MEMORY),
        NAMED(CL_PROFILING_INFO_NOT_AVAILABLE),
        NAMED(CL_MEM_COPY_OVERLAP),
        NAMED(CL_IMAGE_FORMAT_MISMATCH),
        NAMED(CL_IMAGE_FORMAT_NOT_SUPPORTED),
        NAMED(CL_BUILD_PROGRAM_FAILURE),
        NAMED(CL_MAP_FAILURE),
        NAMED(CL_MISALIGNED_SUB_BUFFER_OFFSET),
        NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
        NAMED(CL_COMPILE_PROGRAM_FAILURE),
        NAMED(CL_LINKER_NOT_AVAILABLE),
        NAMED(CL_LINK_PROGRAM_FAILURE),
        NAMED(CL_DEVICE_PARTITION_FAILED),
        NAMED(CL_KERNEL_ARG_INFO_NOT_AVAILABLE),
        NAMED(CL_INVALID_VALUE),
        NAMED(CL_INVALID_DEVICE_TYPE),
        NAMED(CL_INVALID_PLATFORM),
        NAMED(CL_INVALID_DEVICE),
        NAMED(CL_INVALID_CONTEXT),
        NAMED(CL_INVALID_QUEUE_PROPERTIES),
        NAMED(CL_INVALID_COMMAND_QUEUE),
        NAMED(CL_INVALID_HOST_PTR),
        NAMED(CL_INVALID_MEM_OBJECT),
        NAMED(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
        NAMED(CL_INVALID_IMAGE_SIZE),
        NAMED(CL_INVALID_SAMPLER),
        NAMED(CL_INVALID_BINARY),
        NAMED(CL_INVALID_BUILD_OPTIONS),
        NAMED(CL_INVALID_PROGRAM),
        NAMED(CL_INVALID_PROGRAM_EXECUTABLE),
        NAMED(CL_INVALID_KERNEL_NAME),
        NAMED(CL_INVALID_KERNEL_DEFINITION),
        NAMED(CL_INVALID_KERNEL),
        NAMED(CL_INVALID_ARG_INDEX),
        NAMED(CL_INVALID_ARG_VALUE),
        NAMED(CL_INVALID_ARG_SIZE),
        NAMED(CL_INVALID_KERNEL_ARGS),
        NAMED(CL_INVALID_WORK_DIMENSION),
        NAMED(CL_INVALID_WORK_GROUP_SIZE),
        NAMED(CL_INVALID_WORK_ITEM_SIZE),
        NAMED(CL_INVALID_GLOBAL_OFFSET),
        NAMED(CL_INVALID_EVENT_WAIT_LIST),
        NAMED(CL_INVALID_EVENT),
        NAMED(CL_INVALID_OPERATION),
        NAMED(CL_INVALID_GL_OBJECT),
        NAMED(CL_INVALID_BUFFER_SIZE),
        NAMED(CL_INVALID_MIP_LEVEL),
        NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
        NAMED(CL_INVALID_PROPERTY),
        NAMED(CL_INVALID_IMAGE_DESCRIPTOR),
        NAMED(CL_INVALID_COMPILER_OPTIONS),
        NAMED(CL_INVALID_LINKER_OPTIONS),
        NAMED(CL_INVALID_DEVICE_PARTITION_COUNT),
        NAMED(CL_INVALID_PIPE_SIZE),
        NAMED(CL_INVALID_DEVICE_QUEUE),
        NAMED(CL_INVALID_SPEC_ID),
        NAMED(CL_MAX_SIZE_RESTRICTION_EXCEEDED),
        NAMED(CL_PLATFORM_NOT_FOUND_KHR),
    };
#undef NAMED
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].code == code)
            return errors[i].name;
    return "an error of this driver's own";
}

bool gti_cl_fail(gti_failure *failure, cl_int code, const char *what) {
    gti_fail(failure, GPUTIME_ERROR_DRIVER, GPUTIME_DROP_DRIVER, what);
    failure->driver_code = code;
    failure->driver_name = gti_cl_error_name(code);
    return false;
}
