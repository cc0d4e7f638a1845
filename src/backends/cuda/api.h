/* The parts of CUDA's descriptor. */
#ifndef GTI_CUDA_API_H
#define GTI_CUDA_API_H

#include "core/interception.h"
#include "core/probe.h"
#include "core/rig.h"

extern const gti_api gti_cuda_api;
extern const gti_backend gti_cuda_span, gti_cuda_busy, gti_cuda_launched;

/* Runs inside the process's first cuInit. */
bool gti_cu_attach(void *unused);

extern const gti_attribution gti_cuda_attribution;
extern const gti_probe gti_cuda_probe;

bool gti_open_cuda_rig(gti_rig *, uint64_t flags, gti_failure *);

#endif
