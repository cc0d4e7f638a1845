/* An OpenCL device with work to time, for tests and benchmarks. A failure ends the process.
 *
 * It opens a GPU if the loader has one, else the first device; OCL_ICD_VENDORS picks the driver.
 * With GPUTIME_TEST_OPENCL=gpu nothing but a GPU will do. */
#ifndef OPENCL_DEVICE_H
#define OPENCL_DEVICE_H

#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdbool.h>

typedef struct opencl_device {
    char name[256];
    bool is_gpu, is_pocl;
    /* Oclgrind runs work only inside a flush, where it would spin for ever on a held queue. */
    bool runs_in_flush;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue; /* in order, with profiling */
    cl_program program;
    cl_kernel kernel; /* "spin", already compiled */
    cl_mem buffer;    /* of OPENCL_BUFFER_SIZE bytes */
} opencl_device;

enum { OPENCL_BUFFER_SIZE = 65536 };

#define CL_OK(call) opencl_require((call), #call)
void opencl_require(cl_int code, const char *what);

/* Whether there is a device; prints why not. It asks in a child, so the caller may still fork. */
bool opencl_available(void);

opencl_device opencl_open(void);
/* Another device of the same platform, in a context of its own; false if there is none. */
bool opencl_open_other(const opencl_device *, opencl_device *other);
/* A sub-device of one compute unit, likewise. */
opencl_device opencl_open_part(const opencl_device *);
/* Releases everything, without waiting. */
void opencl_close(opencl_device *);

/* Another queue, which the caller releases. */
cl_command_queue opencl_queue(const opencl_device *, cl_command_queue_properties);

/* Enqueues a kernel that runs for very roughly this long. `event` may be NULL. */
void opencl_spin(const opencl_device *, cl_command_queue, unsigned microseconds, cl_event *event);
/* The same, to start only after `gate`. */
void opencl_spin_after(const opencl_device *, cl_command_queue, unsigned microseconds,
                       cl_event gate, cl_event *event);

/* Records two such kernels for the queue in a command buffer, enqueues that, and waits. */
void opencl_replay(const opencl_device *, cl_command_queue, unsigned microseconds, cl_event *event);

/* A user event, and one that holds back all that is enqueued on the queue from now on. */
cl_event opencl_gate(const opencl_device *);
cl_event opencl_hold(const opencl_device *, cl_command_queue);
/* Opens a gate and releases it. A negative status fails the commands that wait for it. */
void opencl_let_go(cl_event gate, cl_int status);

/* Of a finished command. */
cl_ulong opencl_start_ns(cl_event);
cl_ulong opencl_end_ns(cl_event);

#endif
