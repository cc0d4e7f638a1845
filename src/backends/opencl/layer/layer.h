/* The two halves of the OpenCL layer. */
#ifndef GTI_OPENCL_LAYER_H
#define GTI_OPENCL_LAYER_H

#include "backends/opencl/api.h"
#include "backends/opencl/event.h"
#include "backends/opencl/layer/watch.h"

/* A copy of OPENCL_LAYERS that no loader cuts short. */
#define GTI_RUN_LAYERS "GPUTIME_RUN_LAYERS"

/* The loader's table and its length; in return, the layer's, and what to call at the end. */
typedef struct gti_cl_handshake {
    const void *loader; /* an address inside it */
    void (*detach)(void);
    const cl_icd_dispatch *below, *layer;
    cl_uint entries;
} gti_cl_handshake;

/* Names the layer to the program, and gives it a loader that has layers. */
bool gti_cl_prepare_launch(const gti_launch *);

/* What lies between the layer and the driver. */
extern cl_icd_dispatch gti_below;

/* Fills in the entries of the commands that are timed. */
void gti_wrap_enqueues(cl_icd_dispatch *layer);

/* What to give a program that looks up an extension's function, which may be NULL. */
void *gti_wrap_extension(const char *name, void *function);

#endif
