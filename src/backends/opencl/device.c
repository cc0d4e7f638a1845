#include "backends/opencl/device.h"
#include "backends/opencl/event.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICES = 256, MOST_PARTS = 256, PART_NAME_SIZE = 64 };

static gti_lock lock = {.level = GTI_LEVEL_LEAF};
static _Atomic(gti_cl_device *) known;

gti_cl_device *gti_cl_known_devices(void) {
    return atomic_load_explicit(&known, memory_order_acquire);
}

/* Only whole devices last as long as the process. A sub-device's handle may come back, and then
 * keeps its row if it is as large a part of the same device. */
static gti_cl_device *find(cl_device_id id, const gti_cl_device *whole, cl_uint units) {
    gti_cl_device *device = gti_cl_known_devices();
    while (device && (device->id != id || device->whole != whole || device->units != units))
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

/* PoCL gives a command buffer's replay the event of an empty last command, since release 7 a
 * marker. */
static bool find_hollow_type(gti_cl_device *device, gti_failure *failure) {
    char text[512] = "";
    if (!ask(device->id, CL_DEVICE_VERSION, sizeof text - 1, text, NULL, failure))
        return false;
    if (!strstr(text, "PoCL"))
        return true;
    if (!ask(device->id, CL_DRIVER_VERSION, sizeof text - 1, text, NULL, failure))
        return false;
    device->hollow_type = strtol(text, NULL, 10) >= 7 ? CL_COMMAND_MARKER : GTI_CL_COMMAND_BUFFER;
    return true;
}

static bool describe(gti_cl_device *device, size_t name_size, gti_failure *failure) {
    size_t tick_ns;
    if (!ask(device->id, CL_DEVICE_NAME, name_size, device->name, NULL, failure) ||
        !ask(device->id, CL_DEVICE_PROFILING_TIMER_RESOLUTION, sizeof tick_ns, &tick_ns, NULL,
             failure) ||
        !find_index(device->id, &device->base.index, failure) || !find_hollow_type(device, failure))
        return false;
    device->clock = calloc(1, sizeof *device->clock);
    if (!device->clock)
        return gti_fail_memory(failure);
    device->clock->lock.level = GTI_LEVEL_BACKEND + 1;
    device->clock->trust.lock.level = GTI_LEVEL_LEAF;
    device->clock->trust.stated_ns = tick_ns;
    return true;
}

/* Hold the lock. */
static gti_cl_device *publish(gti_cl_device *device) {
    device->base.name = device->name;
    device->next = gti_cl_known_devices();
    atomic_store_explicit(&known, device, memory_order_release);
    return device;
}

static gti_cl_device *add_whole(cl_device_id id, gti_failure *failure) {
    size_t name_size;
    if (!ask(id, CL_DEVICE_NAME, 0, NULL, &name_size, failure))
        return NULL;
    gti_cl_device *fresh = calloc(1, sizeof *fresh + name_size + 1);
    if (!fresh) {
        gti_fail_memory(failure);
        return NULL;
    }
    fresh->id = id;
    gti_cl_device *device = NULL;
    if (describe(fresh, name_size, failure)) {
        gti_acquire(&lock);
        device = find(id, NULL, 0);
        if (!device)
            device = publish(fresh);
        gti_release(&lock);
    }
    if (device != fresh) {
        free(fresh->clock);
        free(fresh);
    }
    return device;
}

/* Hold the lock. */
static gti_cl_device *add_part(cl_device_id id, gti_cl_device *whole, cl_uint units,
                               gti_failure *failure) {
    if (whole->parts == MOST_PARTS)
        return whole;
    size_t name_size = strlen(whole->name) + PART_NAME_SIZE;
    gti_cl_device *part = malloc(sizeof *part + name_size);
    if (!part) {
        gti_fail_memory(failure);
        return NULL;
    }
    *part = *whole;
    part->id = id;
    part->whole = whole;
    part->units = units;
    (void)snprintf(part->name, name_size, "%s, part %u (%u compute unit%s)", whole->name,
                   ++whole->parts, units, units == 1 ? "" : "s");
    return publish(part);
}

gti_cl_device *gti_cl_device_of(cl_device_id id, gti_failure *failure) {
    cl_device_id root = id;
    gti_cl_device *whole;
    while (!(whole = find(root, NULL, 0))) {
        cl_device_id parent;
        if (!ask(root, CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id), (void *)&parent, NULL,
                 failure) ||
            (!parent && !add_whole(root, failure)))
            return NULL;
        root = parent ? parent : root;
    }
    if (root == id)
        return whole;
    cl_uint units;
    if (!ask(id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL, failure))
        return NULL;
    gti_acquire(&lock);
    gti_cl_device *part = find(id, whole, units);
    if (!part)
        part = add_part(id, whole, units, failure);
    gti_release(&lock);
    return part;
}
