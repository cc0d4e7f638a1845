/* The parts of OpenCL's descriptor. */
#ifndef GTI_OPENCL_API_H
#define GTI_OPENCL_API_H

#include "core/interception.h"
#include "core/probe.h"
#include "core/rig.h"

extern const gti_api gti_opencl_api;
extern const gti_backend gti_opencl_busy, gti_opencl_span;
extern const gti_interception gti_opencl_interception;
extern const gti_attribution gti_opencl_attribution;
extern const gti_probe gti_opencl_probe;

/* The events that an open busy region has been given. */
size_t gti_cl_count_commands(const void *region);

bool gti_open_opencl_rig(gti_rig *, uint64_t flags, gti_failure *);

#endif
