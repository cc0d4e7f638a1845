#include "results/members.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const json_t *gti_member(gti_object object, const char *key) {
    const json_t *member = json_object_get(object.json, key);
    return json_is_null(member) ? NULL : member;
}

static bool may_be_missing(gti_object object, const char *key, gti_need need) {
    return need == GTI_OPTIONAL || gti_refuse(object.problem, "\"%s\" is missing", key);
}

bool gti_as_integer(const json_t *json, uint64_t *value) {
    if (json_is_integer(json)) {
        json_int_t integer = json_integer_value(json);
        *value = (uint64_t)integer;
        return integer >= 0;
    }
    double real = json_real_value(json);
    if (!json_is_real(json) || real < 0 || real >= 0x1p63 || real != floor(real))
        return false;
    *value = (uint64_t)real;
    return true;
}

const char *gti_as_text(const json_t *json) {
    const char *text = json_string_value(json);
    return text && strlen(text) == json_string_length(json) ? text : NULL;
}

bool gti_read_integer(gti_object object, const char *key, gti_need need, uint64_t *value) {
    const json_t *member = gti_member(object, key);
    if (!member)
        return may_be_missing(object, key, need);
    return gti_as_integer(member, value) ||
           gti_refuse(object.problem, "\"%s\" must be a whole number from 0 to 2^63 - 1", key);
}

bool gti_read_text(gti_object object, const char *key, gti_need need, size_t most_bytes,
                   const char **value) {
    const json_t *member = gti_member(object, key);
    if (!member)
        return may_be_missing(object, key, need);
    const char *text = gti_as_text(member);
    if (!text)
        return gti_refuse(object.problem, "\"%s\" must be a string with no NUL", key);
    if (json_string_length(member) > most_bytes)
        return gti_refuse(object.problem, "\"%s\" is past the limit of %zu bytes", key, most_bytes);
    *value = text;
    return true;
}

bool gti_read_index(gti_object object, const char *key, int64_t most, int64_t *value) {
    const json_t *member = gti_member(object, key);
    uint64_t index = 0;
    if (!member)
        return true;
    if (json_number_value(member) == -1)
        *value = -1;
    else if (gti_as_integer(member, &index) && index <= (uint64_t)most)
        *value = (int64_t)index;
    else
        return gti_refuse(object.problem, "\"%s\" must be a whole number from -1 to %" PRId64, key,
                          most);
    return true;
}

bool gti_read_number(gti_object object, const char *key, double *value) {
    const json_t *member = gti_member(object, key);
    if (!member)
        return true;
    *value = json_number_value(member);
    return (json_is_number(member) && *value >= 0) ||
           gti_refuse(object.problem, "\"%s\" must be a number that is not negative", key);
}

bool gti_read_flag(gti_object object, const char *key, bool *value) {
    const json_t *member = gti_member(object, key);
    if (!member)
        return true;
    *value = json_is_true(member);
    return json_is_boolean(member) ||
           gti_refuse(object.problem, "\"%s\" must be true or false", key);
}
