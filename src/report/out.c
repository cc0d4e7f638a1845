/* Buffered output, and numbers that are the same in every locale. */
#include "report/out.h"

#include <float.h>
#include <math.h>

int gti_out_finish(gti_out *out) {
    if (!out->error)
        out->error = out->write(out->target, out->bytes, out->used);
    out->used = 0;
    return out->error;
}

void gti_put_overflow(gti_out *out, const char *bytes, size_t length) {
    while (length > 0) {
        gti_out_finish(out);
        out->used = length < sizeof out->bytes ? length : sizeof out->bytes;
        memcpy(out->bytes, bytes, out->used);
        bytes += out->used;
        length -= out->used;
    }
}

char *gti_digits(char *at, uint64_t value) {
    char *end = at + 1;
    for (uint64_t bound = 10; end < at + GTI_MOST_DIGITS && value >= bound; bound *= 10)
        end++;
    char *next = end;
    for (; value >= 10; value /= 100) {
        unsigned pair = (unsigned)(value % 100);
        *--next = (char)('0' + pair % 10);
        *--next = (char)('0' + pair / 10);
    }
    if (next > at)
        *at = (char)('0' + value);
    return end;
}

void gti_put_integer(gti_out *out, uint64_t value) {
    if (sizeof out->bytes - out->used < GTI_MOST_DIGITS)
        gti_out_finish(out);
    out->used = (size_t)(gti_digits(out->bytes + out->used, value) - out->bytes);
}

/* The fewest decimals that give back a value from 1 to 2^53, by Steele and White's method in fixed
 * point. With printf instead, a large report takes half as long again in JSON, and twice as long in
 * CSV. */
static void put_decimals(gti_out *out, double value) {
    const uint64_t one = UINT64_C(1) << 53;
    uint64_t rest = (uint64_t)((value - floor(value)) * 0x1p53);
    uint64_t margin = UINT64_C(1) << ilogb(value); /* half the way to the next double */
    if (rest)
        gti_put(out, ".");
    for (bool last = rest == 0; !last;) {
        char digit = (char)('0' + rest * 10 / one);
        rest = rest * 10 % one;
        margin *= 10;
        bool down = rest < margin;
        bool up = rest + margin > one;
        if (up && (!down || 2 * rest > one))
            digit++;
        gti_put_bytes(out, &digit, 1);
        last = down || up;
    }
}

void gti_put_real(gti_out *out, double value) {
    if (!isfinite(value)) /* JSON cannot spell these */
        value = isnan(value) ? 0 : copysign(DBL_MAX, value);
    if (value >= 1 && value < 0x1p53) {
        gti_put_integer(out, (uint64_t)value);
        put_decimals(out, value);
        return;
    }
    char text[32];
    gti_put(out, value == 0 ? "0" : gti_print(text, sizeof text, "%.17g", value));
}

void gti_put_shown(gti_out *out, const char *text) {
    char shown[GTI_SHOWN_SIZE];
    while (*text)
        gti_put_bytes(out, shown, gti_show_next(&text, shown));
}
