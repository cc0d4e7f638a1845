#include "backends/opencl/event.h"

uint64_t gti_cl_time_or_zero(cl_event event, cl_profiling_info which) {
    uint64_t ns;
    return gti_cl_event_time(event, which, &ns, &(gti_failure){0}) ? ns : 0;
}

/* A failed command can be "complete" with no times: for a moment on NVIDIA's driver, and for good
 * on Intel's. Only a wait tells, and for a complete command it does not block. */
bool gti_cl_fail_times(cl_event event, gti_failure *failure) {
    GTI_DEFER_CANCELLATION;
    cl_int code = gti_cl.clWaitForEvents(1, &event);
    if (code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        return gti_cl_fail_command(failure, code);
    return gti_cl_event_progress(event, failure) != GTI_DROPPED &&
           gti_fail(failure, GPUTIME_ERROR_DRIVER, GPUTIME_DROP_BAD_TIMESTAMPS,
                    "the device's clock gave a time of zero, or an end before the start");
}

bool gti_cl_fail_command(gti_failure *failure, cl_int status) {
    gti_cl_fail(failure, status, "a command in the region failed, or one that it waited for");
    failure->drop = GPUTIME_DROP_COMMAND_FAILED;
    return false;
}

const char *gti_cl_command_name(cl_command_type type) {
#define NAMED(type, name) [CL_COMMAND_##type - CL_COMMAND_NDRANGE_KERNEL] = name
    static const char *const names[] = {
        NAMED(NDRANGE_KERNEL, "kernel"),
        NAMED(TASK, "task"),
        NAMED(NATIVE_KERNEL, "native kernel"),
        NAMED(READ_BUFFER, "read buffer"),
        NAMED(WRITE_BUFFER, "write buffer"),
        NAMED(COPY_BUFFER, "copy buffer"),
        NAMED(READ_IMAGE, "read image"),
        NAMED(WRITE_IMAGE, "write image"),
        NAMED(COPY_IMAGE, "copy image"),
        NAMED(COPY_IMAGE_TO_BUFFER, "copy image to buffer"),
        NAMED(COPY_BUFFER_TO_IMAGE, "copy buffer to image"),
        NAMED(MAP_BUFFER, "map buffer"),
        NAMED(MAP_IMAGE, "map image"),
        NAMED(UNMAP_MEM_OBJECT, "unmap"),
        NAMED(MARKER, "marker"),
        NAMED(ACQUIRE_GL_OBJECTS, "acquire GL objects"),
        NAMED(RELEASE_GL_OBJECTS, "release GL objects"),
        NAMED(READ_BUFFER_RECT, "read buffer rect"),
        NAMED(WRITE_BUFFER_RECT, "write buffer rect"),
        NAMED(COPY_BUFFER_RECT, "copy buffer rect"),
        NAMED(BARRIER, "barrier"),
        NAMED(MIGRATE_MEM_OBJECTS, "migrate"),
        NAMED(FILL_BUFFER, "fill buffer"),
        NAMED(FILL_IMAGE, "fill image"),
        NAMED(SVM_FREE, "free SVM"),
        NAMED(SVM_MEMCPY, "copy SVM"),
        NAMED(SVM_MEMFILL, "fill SVM"),
        NAMED(SVM_MAP, "map SVM"),
        NAMED(SVM_UNMAP, "unmap SVM"),
        NAMED(SVM_MIGRATE_MEM, "migrate SVM"),
    };
#undef NAMED
    if (type == GTI_CL_COMMAND_BUFFER)
        return "command buffer";
    cl_command_type at = type - CL_COMMAND_NDRANGE_KERNEL;
    return at < sizeof names / sizeof *names && names[at] ? names[at] : "command";
}
