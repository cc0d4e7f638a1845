#include "backends/opencl/device.h"
#include "platform/lock.h"

#include <stdlib.h>

enum { MOST_DEVICES = 256 };

static gti_lock lock = {.level = GTI_LEVEL_LEAF};
static _Atomic(gti_cl_device *) known;

gti_cl_device *gti_cl_known_devices(void) {
    return atomic_load_explicit(&known, memory_order_acquire);
}

static gti_cl_device *find(cl_device_id id) {
    gti_cl_device *device = gti_cl_known_devices();
    while (device && device->id != id)
        device = device->next;
    return device;
}

static bool ask(cl_device_id id, cl_device_info what, size_t size, void *value, size_t *needed,
                gti_failure *failure) {
    return gti_cl_check(gti_cl.clGetDeviceInfo(id, what, size, value, needed),
                        "clGetDeviceInfo failed", failure);
}

static bool find_index(cl_device_id id, int *index, gti_failure *failure) {
    cl_platform_id platform;
    cl_device_id ids[MOST_DEVICES];
    cl_uint count;
    if (!ask(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), (void *)&platform, NULL, failure) ||
        !gti_cl_check(
            gti_cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, ids, &count),
            "clGetDeviceIDs failed", failure))
        return false;
    cl_uint at = 0;
    while (at < count && at < MOST_DEVICES && ids[at] != id)
        at++;
    *index = (int)at;
    return true;
}

static gti_cl_device *describe(cl_device_id id, gti_failure *failure) {
    size_t name_size;
    if (!ask(id, CL_DEVICE_NAME, 0, NULL, &name_size, failure))
        return NULL;
    gti_cl_device *device = calloc(1, sizeof *device + name_size + 1);
    if (!device) {
        gti_fail_memory(failure);
        return NULL;
    }
    device->id = id;
    device->clock.lock.level = GTI_LEVEL_BACKEND + 1;
    device->base.name = device->name;
    if (ask(id, CL_DEVICE_NAME, name_size, device->name, NULL, failure) &&
        find_index(id, &device->base.index, failure))
        return device;
    free(device);
    return NULL;
}

gti_cl_device *gti_cl_device_of(cl_device_id id, gti_failure *failure) {
    /* Only root devices last as long as the process; a sub-device's handle may come back. */
    for (cl_device_id parent = id; parent;) {
        id = parent;
        gti_cl_device *device = find(id);
        if (device)
            return device;
        if (!ask(id, CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id), (void *)&parent, NULL, failure))
            return NULL;
    }

    gti_cl_device *fresh = describe(id, failure);
    if (!fresh)
        return NULL;
    gti_acquire(&lock);
    gti_cl_device *device = find(id);
    if (!device) {
        fresh->next = gti_cl_known_devices();
        atomic_store_explicit(&known, fresh, memory_order_release);
    }
    gti_release(&lock);
    if (!device)
        return fresh;
    free(fresh);
    return device;
}
