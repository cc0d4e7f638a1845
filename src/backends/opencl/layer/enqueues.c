/* The OpenCL commands that `gputime run` times: each gets an event, whether the program asked for
 * one or not. */
#include "backends/opencl/layer/layer.h"

static uint64_t volume(const size_t *region) {
    return (uint64_t)region[0] * region[1] * region[2];
}

static uint64_t image_bytes(cl_mem image, const size_t *region) {
    size_t element = 0;
    gti_below.clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof element, &element, NULL);
    return element * volume(region);
}

#define LIST(...) __VA_ARGS__
#define LAST_PARAMETERS cl_uint waits, const cl_event *wait_list, cl_event *event

/* `bytes` is evaluated only after the driver has accepted the arguments. */
#define WRAP(function, type, kernel, bytes, parameters, arguments)                                 \
    static cl_int wrap_##function(cl_command_queue queue, LIST parameters, LAST_PARAMETERS) {      \
        gti_enqueue call;                                                                          \
        cl_int code = gti_below.clEnqueue##function(queue, LIST arguments, waits, wait_list,       \
                                                    gti_watch_enqueuing(&call, queue, event));     \
        gti_watch_returned();                                                                      \
        if (code == CL_SUCCESS)                                                                    \
            gti_watch_enqueued(&call, CL_COMMAND_##type, kernel, bytes);                           \
        return code;                                                                               \
    }

/* The same for the calls that return a pointer. */
#define WRAP_MAP(function, type, kernel, bytes, parameters, arguments)                             \
    static void *wrap_##function(cl_command_queue queue, LIST parameters, LAST_PARAMETERS,         \
                                 cl_int *code) {                                                   \
        gti_enqueue call;                                                                          \
        void *mapped =                                                                             \
            gti_below.clEnqueue##function(queue, LIST arguments, waits, wait_list,                 \
                                          gti_watch_enqueuing(&call, queue, event), code);         \
        gti_watch_returned();                                                                      \
        if (mapped)                                                                                \
            gti_watch_enqueued(&call, CL_COMMAND_##type, kernel, bytes);                           \
        return mapped;                                                                             \
    }

/* A host pointer's type is that of the direction. */
#define BUFFER(X, function, type, host_type)                                                       \
    X(function, type, NULL, size,                                                                  \
      (cl_mem buffer, cl_bool blocks, size_t offset, size_t size, host_type host),                 \
      (buffer, blocks, offset, size, host))
#define RECT(X, function, type, host_type)                                                         \
    X(function, type, NULL, volume(region),                                                        \
      (cl_mem buffer, cl_bool blocks, const size_t *at, const size_t *host_at,                     \
       const size_t *region, size_t row, size_t slice, size_t host_row, size_t host_slice,         \
       host_type host),                                                                            \
      (buffer, blocks, at, host_at, region, row, slice, host_row, host_slice, host))
#define IMAGE(X, function, type, host_type)                                                        \
    X(function, type, NULL, image_bytes(image, region),                                            \
      (cl_mem image, cl_bool blocks, const size_t *at, const size_t *region, size_t row,           \
       size_t slice, host_type host),                                                              \
      (image, blocks, at, region, row, slice, host))

/* clang-format off */
#define COMMANDS(X, X_MAP)                                                                         \
    X(NDRangeKernel, NDRANGE_KERNEL, kernel, 0,                                                    \
      (cl_kernel kernel, cl_uint rank, const size_t *offset, const size_t *global,                 \
       const size_t *local),                                                                       \
      (kernel, rank, offset, global, local))                                                       \
    X(Task, TASK, kernel, 0, (cl_kernel kernel), (kernel))                                         \
    X(NativeKernel, NATIVE_KERNEL, NULL, 0,                                                        \
      (void (*run)(void *), void *block, size_t size, cl_uint count, const cl_mem *buffers,        \
       const void **places),                                                                       \
      (run, block, size, count, buffers, places))                                                  \
    BUFFER(X, ReadBuffer, READ_BUFFER, void *)                                                     \
    BUFFER(X, WriteBuffer, WRITE_BUFFER, const void *)                                             \
    RECT(X, ReadBufferRect, READ_BUFFER_RECT, void *)                                              \
    RECT(X, WriteBufferRect, WRITE_BUFFER_RECT, const void *)                                      \
    IMAGE(X, ReadImage, READ_IMAGE, void *)                                                        \
    IMAGE(X, WriteImage, WRITE_IMAGE, const void *)                                                \
    X(CopyBuffer, COPY_BUFFER, NULL, size,                                                         \
      (cl_mem from, cl_mem to, size_t from_at, size_t to_at, size_t size),                         \
      (from, to, from_at, to_at, size))                                                            \
    X(CopyBufferRect, COPY_BUFFER_RECT, NULL, volume(region),                                      \
      (cl_mem from, cl_mem to, const size_t *from_at, const size_t *to_at, const size_t *region,   \
       size_t from_row, size_t from_slice, size_t to_row, size_t to_slice),                        \
      (from, to, from_at, to_at, region, from_row, from_slice, to_row, to_slice))                  \
    X(CopyImage, COPY_IMAGE, NULL, image_bytes(from, region),                                      \
      (cl_mem from, cl_mem to, const size_t *from_at, const size_t *to_at, const size_t *region),  \
      (from, to, from_at, to_at, region))                                                          \
    X(CopyImageToBuffer, COPY_IMAGE_TO_BUFFER, NULL, image_bytes(from, region),                    \
      (cl_mem from, cl_mem to, const size_t *from_at, const size_t *region, size_t to_at),         \
      (from, to, from_at, region, to_at))                                                          \
    X(CopyBufferToImage, COPY_BUFFER_TO_IMAGE, NULL, image_bytes(to, region),                      \
      (cl_mem from, cl_mem to, size_t from_at, const size_t *to_at, const size_t *region),         \
      (from, to, from_at, to_at, region))                                                          \
    X(FillBuffer, FILL_BUFFER, NULL, size,                                                         \
      (cl_mem buffer, const void *pattern, size_t pattern_size, size_t offset, size_t size),       \
      (buffer, pattern, pattern_size, offset, size))                                               \
    X(FillImage, FILL_IMAGE, NULL, image_bytes(image, region),                                     \
      (cl_mem image, const void *colour, const size_t at[3], const size_t region[3]),              \
      (image, colour, at, region))                                                                 \
    X_MAP(MapBuffer, MAP_BUFFER, NULL, size,                                                       \
      (cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t offset, size_t size),             \
      (buffer, blocks, flags, offset, size))                                                       \
    X_MAP(MapImage, MAP_IMAGE, NULL, image_bytes(image, region),                                   \
      (cl_mem image, cl_bool blocks, cl_map_flags flags, const size_t *at, const size_t *region,   \
       size_t *row, size_t *slice),                                                                \
      (image, blocks, flags, at, region, row, slice))                                              \
    X(UnmapMemObject, UNMAP_MEM_OBJECT, NULL, 0, (cl_mem memory, void *mapped), (memory, mapped))  \
    X(MigrateMemObjects, MIGRATE_MEM_OBJECTS, NULL, 0,                                             \
      (cl_uint count, const cl_mem *objects, cl_mem_migration_flags flags),                        \
      (count, objects, flags))                                                                     \
    X(SVMMemcpy, SVM_MEMCPY, NULL, size,                                                           \
      (cl_bool blocks, void *to, const void *from, size_t size), (blocks, to, from, size))         \
    X(SVMMemFill, SVM_MEMFILL, NULL, size,                                                         \
      (void *to, const void *pattern, size_t pattern_size, size_t size),                           \
      (to, pattern, pattern_size, size))                                                           \
    X(SVMMap, SVM_MAP, NULL, size, (cl_bool blocks, cl_map_flags flags, void *at, size_t size),    \
      (blocks, flags, at, size))                                                                   \
    X(SVMUnmap, SVM_UNMAP, NULL, 0, (void *at), (at))                                              \
    X(SVMMigrateMem, SVM_MIGRATE_MEM, NULL, 0,                                                     \
      (cl_uint count, const void **at, const size_t *sizes, cl_mem_migration_flags flags),         \
      (count, at, sizes, flags))
/* clang-format on */

COMMANDS(WRAP, WRAP_MAP)

void gti_wrap_enqueues(cl_icd_dispatch *layer) {
#define INSTALL(function, ...) layer->clEnqueue##function = wrap_##function;
    COMMANDS(INSTALL, INSTALL)
}
