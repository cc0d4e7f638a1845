/* Raising errors: this thread's last failure, and the program's handler. Hold no lock. */
#ifndef GTI_ERROR_H
#define GTI_ERROR_H

#include "core/backend.h"

/* Raises an error, and returns its status. Pass users' text through gti_quote first. */
gputime_status gti_raise(gputime_status, const char *format, ...)
    __attribute__((cold, format(printf, 2, 3)));

/* Raises a failure of the timer or region of this name, or of none under NULL. */
gputime_status gti_raise_failure(const char *name, const gti_failure *) __attribute__((cold));

/* Between these two, with the same argument, a true one keeps this thread's errors from the
 * program. They nest. Use them only where each failure is also counted in the report. */
void gti_hush_begin(bool hush);
void gti_hush_end(bool hush);

/* Whether a struct that opens with `size` is there and has it set; raises an error if not. */
bool gti_check_sized(const void *sized, const char *initialiser);

/* Copies all but the `size` field, as far as the smaller of the two structs reaches. */
void gti_copy_sized(void *to, const void *from);

#endif
