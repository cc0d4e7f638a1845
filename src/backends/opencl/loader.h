/* The OpenCL loader, opened when first needed, and the names of its error codes. */
#ifndef GTI_OPENCL_LOADER_H
#define GTI_OPENCL_LOADER_H

#include "core/backend.h"

#include <CL/cl_icd.h>

/* The entries of gti_cl that are filled in. OpenCL 1.2 has them all. */
#define GTI_CL_FUNCTIONS(X)                                                                        \
    X(clGetPlatformIDs)                                                                            \
    X(clGetPlatformInfo)                                                                           \
    X(clGetDeviceIDs)                                                                              \
    X(clGetDeviceInfo)                                                                             \
    X(clCreateContext)                                                                             \
    X(clReleaseContext)                                                                            \
    X(clCreateCommandQueue)                                                                        \
    X(clGetCommandQueueInfo)                                                                       \
    X(clRetainCommandQueue)                                                                        \
    X(clReleaseCommandQueue)                                                                       \
    X(clFlush)                                                                                     \
    X(clFinish)                                                                                    \
    X(clCreateBuffer)                                                                              \
    X(clReleaseMemObject)                                                                          \
    X(clCreateProgramWithSource)                                                                   \
    X(clBuildProgram)                                                                              \
    X(clReleaseProgram)                                                                            \
    X(clCreateKernel)                                                                              \
    X(clGetKernelInfo)                                                                             \
    X(clSetKernelArg)                                                                              \
    X(clReleaseKernel)                                                                             \
    X(clEnqueueNDRangeKernel)                                                                      \
    X(clEnqueueFillBuffer)                                                                         \
    X(clEnqueueMarkerWithWaitList)                                                                 \
    X(clEnqueueBarrierWithWaitList)                                                                \
    X(clCreateUserEvent)                                                                           \
    X(clSetUserEventStatus)                                                                        \
    X(clWaitForEvents)                                                                             \
    X(clGetEventInfo)                                                                              \
    X(clGetEventProfilingInfo)                                                                     \
    X(clRetainEvent)                                                                               \
    X(clReleaseEvent)

/* Usable once gti_cl_load has succeeded in this process. */
extern cl_icd_dispatch gti_cl;

/* Fails in a child that was forked after the first success. Makes no OpenCL call. Any thread. */
bool gti_cl_load(gti_failure *);

/* Whether gti_cl_load has succeeded in this very process. */
bool gti_cl_is_loaded(void);

/* For a loader layer, before any OpenCL object exists: takes gti_cl from the table below the layer,
 * so that the layer does not see the backend's own calls. */
void gti_cl_bypass_layer(const cl_icd_dispatch *below);

/* Then the loader's own functions would refuse once it has let its drivers go, at exit. This makes
 * those that a late read calls do the same. */
void gti_cl_loader_ends(void);

/* Such as "CL_OUT_OF_RESOURCES"; never NULL. */
const char *gti_cl_error_name(cl_int code);

/* Fills in the failure of a driver call. Returns false. */
bool gti_cl_fail(gti_failure *, cl_int code, const char *what);

/* True if `code` is CL_SUCCESS, else as gti_cl_fail. */
static inline bool gti_cl_check(cl_int code, const char *what, gti_failure *failure) {
    return code == CL_SUCCESS || gti_cl_fail(failure, code, what);
}

#endif
