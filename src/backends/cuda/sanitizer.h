/* compute-sanitizer counts two answers as errors that the library asks for on purpose: "not ready"
 * for an elapsed time, and "destroyed" for a context's id. Under it, slower calls come first. */
#ifndef GTI_CUDA_SANITIZER_H
#define GTI_CUDA_SANITIZER_H

#include <stdbool.h>

bool gti_cu_is_sanitized(void);

/* Changes gti_cu accordingly, once that is filled in. */
void gti_cu_spare_sanitizer(void);

#endif
