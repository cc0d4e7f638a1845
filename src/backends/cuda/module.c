/* The name that the driver looks for in the module of `gputime run`. */
#include "core/interception.h"

int InitializeInjection(void);

int InitializeInjection(void) {
    gti_attach(GPUTIME_CUDA, NULL);
    return 1;
}
