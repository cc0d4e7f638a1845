/* The parts of the host's descriptor. */
#ifndef GTI_HOST_API_H
#define GTI_HOST_API_H

#include "core/probe.h"
#include "core/rig.h"

extern const gti_api gti_host_api;
extern const gti_backend gti_host_span;
extern const gti_probe gti_host_probe;

bool gti_open_host_rig(gti_rig *, uint64_t flags, gti_failure *);

#endif
