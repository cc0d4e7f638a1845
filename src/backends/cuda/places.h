/* Where each command of an executable graph was captured: beneath which of the regions that were
 * pushed during the capture. Any thread, with no lock held unless it says otherwise. */
#ifndef GTI_CUDA_PLACES_H
#define GTI_CUDA_PLACES_H

#include "backends/cuda/calls.h"
#include "core/tree.h"

#include <cupti.h>

/* Nothing is noted while it is off, and switching it off forgets all, since an update could then go
 * unnoticed. */
void gti_places_switch(bool on);

/* CUPTI's callbacks about graphs and captures, and about nodes. The second may be under a lock of
 * GTI_LEVEL_BACKEND. */
void gti_places_hear_call(const gti_cu_call_shape *, const CUpti_CallbackData *);
void gti_places_hear_node(CUpti_CallbackId, const CUpti_GraphData *, bool is_captured);

/* Those of one graph as it is now, which never change; NULL if they are not known. */
typedef struct gti_places gti_places;
gti_places *gti_places_retain(CUgraphExec);
void gti_places_release(gti_places *);

/* The scope of a node, by CUPTI's id; false if it is not known. */
bool gti_places_find(const gti_places *, uint64_t node, const gti_node **scope);

#endif
