#include "platform/text.h"

#include <locale.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

size_t gti_decode_utf8(const char *text, uint32_t *code_point) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4)
        return 0;
    size_t length = 2U + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t value = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3FU);
    }
    if (value < least[length] || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF))
        return 0;
    *code_point = value;
    return length;
}

bool gti_is_control(uint32_t code_point) {
    bool breaks_or_reorders = (code_point >= 0x2028 && code_point <= 0x202E) ||
                              (code_point >= 0x2066 && code_point <= 0x2069);
    return code_point < 0x20 || (code_point >= 0x7F && code_point <= 0x9F) || breaks_or_reorders;
}

size_t gti_show_next(const char **text, char shown[static GTI_SHOWN_SIZE]) {
    static const char digits[] = "0123456789abcdef";
    uint32_t code_point;
    size_t length = gti_decode_utf8(*text, &code_point);
    if (length && !gti_is_control(code_point)) {
        memcpy(shown, *text, length);
        *text += length;
        return length;
    }
    size_t written = 0;
    for (size_t i = 0; i < (length ? length : 1); i++) {
        unsigned char byte = (unsigned char)*(*text)++;
        shown[written++] = '\\';
        shown[written++] = 'x';
        shown[written++] = digits[byte >> 4];
        shown[written++] = digits[byte & 15];
    }
    return written;
}

const char *gti_quote(char *buffer, size_t size, const char *text) {
    static const char cut[] = "...";
    size_t used = 0;
    size_t cut_at = 0;
    while (*text) {
        char shown[GTI_SHOWN_SIZE];
        size_t length = gti_show_next(&text, shown);
        if (used + length >= size) {
            memcpy(buffer + cut_at, cut, sizeof cut);
            return buffer;
        }
        memcpy(buffer + used, shown, length);
        used += length;
        if (used + sizeof cut <= size)
            cut_at = used;
    }
    buffer[used] = '\0';
    return buffer;
}

/* Gives this thread alone C's numbers and UTF-8's widths. Pass the result to uselocale. */
static locale_t use_plain_locale(void) {
    static _Atomic(locale_t) kept;
    locale_t plain = atomic_load(&kept);
    if (plain)
        return uselocale(plain);
    locale_t made = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!made) /* the C locale itself is built in, and needs no memory */
        made = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (atomic_compare_exchange_strong(&kept, &plain, made))
        return uselocale(made);
    freelocale(made);
    return uselocale(plain);
}

const char *gti_print(char *buffer, size_t size, const char *format, ...) {
    locale_t before = use_plain_locale();
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
    uselocale(before);
    return buffer;
}

char *gti_new_text(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

size_t gti_width_of(uint32_t code_point) {
    locale_t before = use_plain_locale();
    int width = wcwidth((wchar_t)code_point);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}
