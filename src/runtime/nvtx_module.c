/* The name that NVTX looks for in the module of `gputime run`. */
#include "core/interception.h"
#include "runtime/nvtx.h"

int InitializeInjectionNvtx2(gti_nvtx_tables tables);

int InitializeInjectionNvtx2(gti_nvtx_tables tables) {
    return gti_inject_nvtx(GTI_RELEASE, tables);
}
