#include "core/backend.h"

/* A build may name a longer list, as the tests do to add their own API. */
#ifndef GTI_API_LIST
#define GTI_API_LIST "backends/list.def"
#endif

#define GTI_API(symbol) extern const gti_api symbol;
#include GTI_API_LIST
#undef GTI_API

#define GTI_API(symbol) &(symbol),
const gti_api *const gti_apis[] = {
#include GTI_API_LIST
    NULL};
