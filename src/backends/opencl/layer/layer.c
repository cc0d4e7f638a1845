/* The OpenCL layer: turns profiling on, and keeps the program from seeing that or the layer. */
#include "backends/opencl/layer/layer.h"
#include "backends/opencl/layer/kernel_names.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

cl_icd_dispatch gti_below;

/* ---- Queues ---- */

static cl_command_queue watched(cl_command_queue queue, const gti_disguise *disguise) {
    if (queue)
        gti_watch_created(queue, disguise);
    return queue;
}

/* If the driver refuses, here and below, the program's own call gives the program's own error. */
static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *code) {
    cl_command_queue queue = NULL;
    if (!(properties & CL_QUEUE_PROFILING_ENABLE))
        queue = gti_below.clCreateCommandQueue(context, device,
                                               properties | CL_QUEUE_PROFILING_ENABLE, code);
    if (queue)
        return watched(queue, &(gti_disguise){.worn = true});
    return watched(gti_below.clCreateCommandQueue(context, device, properties, code),
                   &(gti_disguise){0});
}

/* Copies a list with profiling added. Returns the flags that the program gave. */
static cl_queue_properties add_profiling(const cl_queue_properties *asked, gti_disguise *disguise,
                                         cl_queue_properties list[static GTI_MOST_PROPERTIES + 2]) {
    size_t length = 0;
    size_t flags_at = 0;
    for (; asked && asked[length]; length += 2) {
        if (length + 2 >= GTI_MOST_PROPERTIES)
            return 0;
        list[length] = disguise->properties[length] = asked[length];
        list[length + 1] = disguise->properties[length + 1] = asked[length + 1];
        if (asked[length] == CL_QUEUE_PROPERTIES)
            flags_at = length + 1;
    }
    disguise->property_count = asked ? length + 1 : 0;
    if (!flags_at) {
        list[length] = CL_QUEUE_PROPERTIES;
        flags_at = length + 1;
    }
    cl_queue_properties flags = list[flags_at];
    list[flags_at] |= CL_QUEUE_PROFILING_ENABLE;
    disguise->worn = list[flags_at] != flags;
    return flags;
}

static cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                                     const cl_queue_properties *asked,
                                                     cl_int *code) {
    gti_disguise disguise = {0};
    cl_queue_properties list[GTI_MOST_PROPERTIES + 2] = {0};
    if (add_profiling(asked, &disguise, list) & CL_QUEUE_ON_DEVICE) /* the host cannot use it */
        return gti_below.clCreateCommandQueueWithProperties(context, device, asked, code);
    cl_command_queue queue = NULL;
    if (disguise.worn)
        queue = gti_below.clCreateCommandQueueWithProperties(context, device, list, code);
    if (queue)
        return watched(queue, &disguise);
    return watched(gti_below.clCreateCommandQueueWithProperties(context, device, asked, code),
                   &(gti_disguise){0});
}

static cl_int retain_queue(cl_command_queue queue) {
    gti_watch_retained(queue);
    return gti_below.clRetainCommandQueue(queue);
}

static cl_int release_queue(cl_command_queue queue) {
    gti_watch_releasing(queue);
    gti_watch_collect(false);
    return gti_below.clReleaseCommandQueue(queue);
}

static cl_int show_list(const gti_disguise *disguise, size_t size, void *value, size_t *needed) {
    size_t bytes = disguise->property_count * sizeof *disguise->properties;
    if (value && size < bytes)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, disguise->properties, bytes);
    if (needed)
        *needed = bytes;
    return CL_SUCCESS;
}

static cl_int queue_info(cl_command_queue queue, cl_command_queue_info what, size_t size,
                         void *value, size_t *needed) {
    gti_disguise disguise;
    size_t ignored;
    if (what == CL_QUEUE_PROPERTIES_ARRAY && gti_watch_disguise(queue, &disguise) &&
        gti_below.clGetCommandQueueInfo(queue, what, 0, NULL, &ignored) == CL_SUCCESS)
        return show_list(&disguise, size, value, needed);
    if (what == CL_QUEUE_REFERENCE_COUNT)
        gti_watch_collect(true);
    cl_int code = gti_below.clGetCommandQueueInfo(queue, what, size, value, needed);
    if (code == CL_SUCCESS && what == CL_QUEUE_PROPERTIES && value &&
        gti_watch_disguise(queue, NULL))
        *(cl_command_queue_properties *)value &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    return code;
}

/* ---- Events ---- */

static cl_int event_info(cl_event event, cl_event_info what, size_t size, void *value,
                         size_t *needed) {
    if (what == CL_EVENT_REFERENCE_COUNT)
        return gti_watch_count_references(event, size, value, needed);
    return gti_below.clGetEventInfo(event, what, size, value, needed);
}

static cl_int profiling_info(cl_event event, cl_profiling_info what, size_t size, void *value,
                             size_t *needed) {
    cl_command_queue queue;
    if (gti_below.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue),
                                 (void *)&queue, NULL) == CL_SUCCESS &&
        gti_watch_disguise(queue, NULL))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return gti_below.clGetEventProfilingInfo(event, what, size, value, needed);
}

/* ---- What an event keeps alive: finished ones go before the program could notice ---- */

static cl_int release_memory(cl_mem memory) {
    gti_watch_collect(false);
    return gti_below.clReleaseMemObject(memory);
}

static cl_int release_context(cl_context context) {
    gti_watch_collect(true);
    return gti_below.clReleaseContext(context);
}

static cl_int release_kernel(cl_kernel kernel) {
    gti_forget_kernels();
    return gti_below.clReleaseKernel(kernel);
}

#define COLLECTING_QUERY(name, function, handle_type, reference_count)                             \
    static cl_int name(handle_type handle, cl_uint what, size_t size, void *value,                 \
                       size_t *needed) {                                                           \
        if (what == (reference_count))                                                             \
            gti_watch_collect(true);                                                               \
        return gti_below.function(handle, what, size, value, needed);                              \
    }
COLLECTING_QUERY(context_info, clGetContextInfo, cl_context, CL_CONTEXT_REFERENCE_COUNT)
COLLECTING_QUERY(memory_info, clGetMemObjectInfo, cl_mem, CL_MEM_REFERENCE_COUNT)
COLLECTING_QUERY(kernel_info, clGetKernelInfo, cl_kernel, CL_KERNEL_REFERENCE_COUNT)

/* ---- Extensions ---- */

static void *find_function(const char *name) {
    return gti_wrap_extension(name, gti_below.clGetExtensionFunctionAddress(name));
}

static void *find_platforms_function(cl_platform_id platform, const char *name) {
    return gti_wrap_extension(name,
                              gti_below.clGetExtensionFunctionAddressForPlatform(platform, name));
}

/* ---- Setting up ---- */

/* A program may close its loader while commands are still to be read through it. Returns where the
 * loader begins. */
static const void *keep_loaded(const void *inside) {
    Dl_info info;
    if (!dladdr(inside, &info))
        return NULL;
    dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    return info.dli_fbase;
}

/* ocl-icd has just cut the variable after our layer, and a child would lose the user's own. */
static void mend_layers_variable(void) {
    const char *whole = getenv(GTI_RUN_LAYERS);
    const char *cut = getenv("OPENCL_LAYERS");
    if (whole && cut && strncmp(whole, cut, strlen(cut)) == 0 && whole[strlen(cut)] == ':')
        setenv("OPENCL_LAYERS", whole, 1);
}

static bool attach(void *argument) {
    gti_cl_handshake *handshake = argument;
    static cl_icd_dispatch layer = {
        .clCreateCommandQueue = create_queue,
        .clCreateCommandQueueWithProperties = create_queue_with_properties,
        .clRetainCommandQueue = retain_queue,
        .clReleaseCommandQueue = release_queue,
        .clGetCommandQueueInfo = queue_info,
        .clGetEventInfo = event_info,
        .clGetEventProfilingInfo = profiling_info,
        .clReleaseMemObject = release_memory,
        .clReleaseContext = release_context,
        .clReleaseKernel = release_kernel,
        .clGetContextInfo = context_info,
        .clGetMemObjectInfo = memory_info,
        .clGetKernelInfo = kernel_info,
        .clGetExtensionFunctionAddress = find_function,
        .clGetExtensionFunctionAddressForPlatform = find_platforms_function,
    };
    static cl_icd_dispatch for_later_loaders;
    static const void *first_loader;
    mend_layers_variable();
    const void *loader = keep_loaded(handshake->loader);
    /* A loader leaves the layer out wherever its entry is NULL. */
    if (handshake->entries > sizeof layer / sizeof(void *))
        handshake->entries = sizeof layer / sizeof(void *);
    if (gti_below.clGetPlatformIDs) {
        /* Every object leads to its own driver, so the first loader's table serves them all. */
        handshake->layer = &for_later_loaders;
        return loader != first_loader; /* else the layer is named twice */
    }
    first_loader = loader;
    memcpy(&gti_below, handshake->below, handshake->entries * sizeof(void *));
    gti_cl_bypass_layer(&gti_below);
    gti_wrap_enqueues(&layer);
    for_later_loaders = layer;
    for_later_loaders.clGetExtensionFunctionAddress = NULL; /* which takes no object */
    handshake->layer = &layer;
    handshake->detach = gti_cl_loader_ends;
    return true;
}

const gti_interception gti_opencl_interception = {gti_cl_prepare_launch, attach};
