/* What the driver said of the stream that a thread launched on last. While CUPTI tells of all that
 * could change the answer, it need not be asked again. */
#ifndef GTI_CUDA_LAST_STREAM_H
#define GTI_CUDA_LAST_STREAM_H

#include "backends/cuda/context.h"

/* gti_cu_identify, for a watcher. It leaves the context NULL if it fails. */
void gti_cu_identify_launch(CUstream, CUcontext current, gti_cu_stream *);

/* That stream, if this is its handle and no default one, whose meaning changes with the context. */
bool gti_cu_recall_stream(CUstream, gti_cu_stream *);

/* Whether this is that stream, known to exist still and to be outside any capture. */
bool gti_cu_is_last_stream(const gti_cu_stream *);

/* For every thread. Call it after a capture is counted, and before anything is destroyed. */
void gti_cu_forget_streams(void);

#endif
