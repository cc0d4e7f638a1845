/* OpenCL devices. Call gti_cl_load first. Any thread. */
#ifndef GTI_OPENCL_DEVICE_H
#define GTI_OPENCL_DEVICE_H

#include "backends/opencl/clock.h"

/* Never freed. A sub-device has a name of its own, and the index and clock of the whole device. */
typedef struct gti_cl_device {
    gti_device base; /* its index is its place among the devices of all platforms */
    gti_cl_clock *clock;
    cl_command_type
        hollow_type; /* of an event that covers none of the work that it stands for, or 0 */
    cl_device_id id;
    const struct gti_cl_device *whole; /* NULL unless it is a sub-device */
    cl_uint units;                     /* a sub-device's compute units */
    unsigned parts;
    struct gti_cl_device *next;
    char name[];
} gti_cl_device;

/* Fills in the devices of all platforms, in the loader's order, and returns how many. */
cl_uint gti_cl_list_devices(cl_device_id *devices, cl_uint room);

/* NULL on failure. */
gti_cl_device *gti_cl_device_of(cl_device_id, gti_failure *);

/* The devices that gti_cl_device_of has given so far, linked by `next`. */
gti_cl_device *gti_cl_known_devices(void);

#endif
