/* Long names, cut where it loses least. */
#include "report/out.h"

#define ELLIPSIS "..."
enum { ELLIPSIS_LENGTH = sizeof ELLIPSIS - 1, DEEPEST = 8 };

static bool is_operator(const char *name, const char *at) {
    while (at > name && strchr("<>=-", at[-1]))
        at--;
    return at - name >= 8 && memcmp(at - 8, "operator", 8) == 0;
}

/* Copies a name without its last parameter list, and without what lies inside more than `keep`
 * pairs of angle brackets. False if that does not fit, or if the brackets do not pair up. */
static bool fold(char *buffer, size_t size, const char *name, const char *parameters, int keep) {
    size_t used = 0;
    int depth = 0;
    for (const char *at = name; *at && at != parameters; at++) {
        bool opens = *at == '<' && !is_operator(name, at);
        if (*at == '>' && !is_operator(name, at) && --depth < 0)
            return false;
        if (used + sizeof "<" ELLIPSIS "(" ELLIPSIS ")" > size)
            return false;
        if (depth <= keep)
            buffer[used++] = *at;
        if (opens && depth++ == keep)
            used = (size_t)(stpcpy(buffer + used, ELLIPSIS) - buffer);
    }
    *stpcpy(buffer + used, parameters ? "(" ELLIPSIS ")" : "") = '\0';
    return depth == 0;
}

const char *gti_find_parameters(const char *name, size_t length) {
    int depth = 0;
    for (size_t i = length; name[length - 1] == ')' && i-- > 1;) {
        depth += (name[i] == ')') - (name[i] == '(');
        if (depth == 0)
            return i + 2 < length ? name + i : NULL;
    }
    return NULL;
}

void gti_shorten(char *buffer, size_t size, const char *name) {
    size_t length = strlen(name);
    if (length < size) {
        memcpy(buffer, name, length + 1);
        return;
    }
    const char *parameters = gti_find_parameters(name, length);
    for (int keep = DEEPEST; keep >= 0; keep--)
        if (fold(buffer, size, name, parameters, keep))
            return;

    size_t tail = size / 3;
    size_t head = size - tail - ELLIPSIS_LENGTH - 1;
    for (int i = 0; i < 3; i++) {
        head -= gti_continues_character(name[head]);
        tail -= gti_continues_character(name[length - tail]);
    }
    memcpy(stpcpy(mempcpy(buffer, name, head), ELLIPSIS), name + length - tail, tail + 1);
}
