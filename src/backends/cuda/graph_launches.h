/* Whether CUPTI's records of a graph's launch are all of its work.
 *
 * The rounds of a conditional node arrive late and may name no call, and if its graph is older than
 * the attach only the last arrives. What the device launches leaves no record at all. So a launch
 * is put between marks on its stream, whose times say which rounds are its own, and what time its
 * records leave unexplained. Hold gti_claims_lock, except for the two steps that send the marks. */
#ifndef GTI_CUDA_GRAPH_LAUNCHES_H
#define GTI_CUDA_GRAPH_LAUNCHES_H

#include "backends/cuda/cupti.h"
#include "backends/cuda/records.h"

typedef struct gti_graph_launch gti_graph_launch;

/* Before and after the call, with no lock held. The first gives a reference, or NULL. */
gti_graph_launch *gti_graph_begin(const gti_cupti_call *, gti_failure *);
void gti_graph_end(gti_graph_launch *, const gti_cupti_call *);

gti_graph_launch *gti_graph_retain(gti_graph_launch *);
void gti_graph_release(gti_graph_launch *);

/* Takes a mark, or a record that names no call, and passes on each record whose call is now known.
 * False if memory ran out. */
bool gti_graphs_sort(const gti_cupti_record *, void (*pass_on)(const gti_cupti_record *));

/* Notes a record of the launch, timed or not. */
void gti_graph_hear(gti_graph_launch *, const gti_cupti_record *);

/* Around each flush. The second says if a launch got further, and if one needs another. */
uint64_t gti_graphs_before_flush(void);
bool gti_graphs_after_flush(uint64_t flush, bool *again);

/* GTI_WAITING, GTI_MEASURED or GTI_DROPPED. `buffers_back` is about those of the call itself. */
gti_progress gti_graph_judge(gti_graph_launch *, bool buffers_back, gti_failure *);

#endif
