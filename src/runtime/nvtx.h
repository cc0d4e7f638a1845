/* NVTX under `gputime run`: the ranges of the default domain become regions. */
#ifndef GTI_NVTX_H
#define GTI_NVTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GTI_NVTX_VARIABLE "NVTX_INJECTION64_PATH"

/* What NVTX hands to a tool. Each library that is built with NVTX has a copy of its own. */
typedef const void *(*gti_nvtx_tables)(uint32_t id);

/* For the module: takes over the calls of one such copy. False outside `gputime run`, and for
 * another release. */
__attribute__((visibility("default"))) bool gti_inject_nvtx(int release, gti_nvtx_tables);

/* The name of a message's row: without its sequence numbers, and cut to fit. Returns `name`. */
enum { GTI_NVTX_NAME_SIZE = 1024 };
const char *gti_nvtx_name(char name[static GTI_NVTX_NAME_SIZE], const char *message);
const char *gti_nvtx_wide_name(char name[static GTI_NVTX_NAME_SIZE], const wchar_t *message);

/* As much of the message as fits, in any locale. Returns `text`. */
const char *gti_nvtx_to_utf8(char *text, size_t size, const wchar_t *message);

#endif
