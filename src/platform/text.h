/* Text that is safe to show, and the same in every locale. */
#ifndef GTI_TEXT_H
#define GTI_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the valid UTF-8 sequence at `text`, or 0 if there is none. It reads no further
 * than a NUL. */
size_t gti_decode_utf8(const char *text, uint32_t *code_point);

/* Whether a terminal would act on this character rather than show it. */
bool gti_is_control(uint32_t code_point);

/* Writes the next character of `*text` into `shown`, a control or an invalid byte as \xNN, and
 * moves past it. Returns the length written; no NUL is added. */
enum { GTI_SHOWN_SIZE = 16 };
size_t gti_show_next(const char **text, char shown[static GTI_SHOWN_SIZE]);

/* The text as gti_show_next shows it, cut short with "..." to fit. Returns `buffer`. */
const char *gti_quote(char *buffer, size_t size, const char *text);

/* The columns that a character takes on a terminal. */
size_t gti_width_of(uint32_t code_point);

/* snprintf with C's numbers. Returns `buffer`. */
const char *gti_print(char *buffer, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* asprintf; NULL if memory ran out. */
char *gti_new_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
