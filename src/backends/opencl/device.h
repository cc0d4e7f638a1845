/* OpenCL devices. Call gti_cl_load first. Any thread. */
#ifndef GTI_OPENCL_DEVICE_H
#define GTI_OPENCL_DEVICE_H

#include "backends/opencl/clock.h"

/* Never freed. A sub-device has a name of its own, and the index and clock of the whole device. */
typedef struct gti_cl_device {
    gti_device base; /* its index is its place in its platform */
    gti_cl_clock *clock;
    cl_command_type hollow_type; /* of events that cover none of their work; or 0 */
    cl_device_id id;
    const struct gti_cl_device *whole; /* NULL unless it is a sub-device */
    cl_uint units;                     /* a sub-device's compute units */
    unsigned parts;
    struct gti_cl_device *next;
    char name[];
} gti_cl_device;

/* NULL on failure. */
gti_cl_device *gti_cl_device_of(cl_device_id, gti_failure *);

/* The devices that gti_cl_device_of has given so far, linked by `next`. */
gti_cl_device *gti_cl_known_devices(void);

#endif
