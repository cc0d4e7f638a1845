#include "runtime/trace_limit.h"

#include <inttypes.h>
#include <stdlib.h>

static const char prefixes[] = "KMGT";

bool gti_read_trace_limit(const char *text, uint64_t *bytes) {
    enum { MOST_DIGITS = 18 };
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > MOST_DIGITS)
        return false;
    const char *unit = text + digits;
    const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;
    unsigned shift = prefix ? 10 * (unsigned)(prefix - prefixes + 1) : 0;
    uint64_t number = strtoull(text, NULL, 10);
    *bytes = number << shift;
    bool is_unit = !*unit || (prefix && (!unit[1] || strcmp(unit + 1, "iB") == 0));
    return is_unit && *bytes >> shift == number && gti_is_trace_limit(*bytes);
}

const char *gti_format_limit(char cell[static GTI_CELL_SIZE], uint64_t bytes) {
    size_t steps = 0;
    for (; prefixes[steps] && bytes % 1024 == 0; steps++)
        bytes /= 1024;
    return steps ? gti_print(cell, GTI_CELL_SIZE, "%" PRIu64 " %ciB", bytes, prefixes[steps - 1])
                 : gti_print(cell, GTI_CELL_SIZE, "%" PRIu64 " bytes", bytes);
}

void gti_put_trace_stop(gti_out *out, uint64_t limit, uint64_t pid, uint64_t time_us) {
    char cell[GTI_CELL_SIZE];
    char event[GTI_STOP_ROOM];
    gti_put(out,
            gti_print(event, sizeof event,
                      GTI_STOP_OPENING " at its limit of %s\",\"ph\":\"i\",\"s\":\"g\","
                                       "\"pid\":%" PRIu64 ",\"tid\":%" PRIu64 ",\"ts\":%" PRIu64
                                       ",\"args\":{\"limit_bytes\":%" PRIu64 "}}",
                      gti_format_limit(cell, limit), pid, pid, time_us, limit));
}
