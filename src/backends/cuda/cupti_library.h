/* Finding the CUPTIs of a machine, and their functions. */
#ifndef GTI_CUDA_CUPTI_LIBRARY_H
#define GTI_CUDA_CUPTI_LIBRARY_H

#include "backends/cuda/driver.h"

#include <cupti.h>

#define GTI_CUPTI_FUNCTIONS(X)                                                                     \
    X(GetVersion)                                                                                  \
    X(GetResultString)                                                                             \
    X(Subscribe)                                                                                   \
    X(Unsubscribe)                                                                                 \
    X(GetCallbackName)                                                                             \
    X(EnableCallback)                                                                              \
    X(GetGraphNodeId)                                                                              \
    X(ActivitySetAttribute)                                                                        \
    X(ActivityRegisterCallbacks)                                                                   \
    X(ActivityRegisterTimestampCallback)                                                           \
    X(ActivityEnable)                                                                              \
    X(ActivityDisable)                                                                             \
    X(ActivityFlushAll)                                                                            \
    X(ActivityGetNextRecord)                                                                       \
    X(ActivityGetNumDroppedRecords)

#define GTI_CUPTI_FIELD(name) __typeof__(cupti##name) *(name);
typedef struct gti_cupti_library {
    GTI_CUPTI_FUNCTIONS(GTI_CUPTI_FIELD)
    CUptiResult (*GetGraphExecId)(CUgraphExec, uint32_t *); /* NULL before 12.3 */
    uint32_t version;
} gti_cupti_library;

/* The one in use. Set before the first subscription that succeeds, and the same from then on. */
extern gti_cupti_library gti_cupti;

/* Offers each CUPTI that this build can read to `take`, until that returns true: first those that
 * support every device, and among those the ones already loaded. If none is taken the failure is
 * that of the first. It loads libraries, so hold no lock. */
bool gti_cupti_search(bool (*take)(const gti_cupti_library *, gti_failure *), gti_failure *);

/* Fills in the failure of a call to that CUPTI. Returns false. */
bool gti_cupti_refuse(const gti_cupti_library *, CUptiResult, const char *what, gti_failure *);

#endif
