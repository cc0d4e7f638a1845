/* Names of NVTX ranges. A number that counts time goes, and one that names a part stays. */
#include "runtime/nvtx.h"

#include <string.h>

#define DIGITS "0123456789"

/* Not those of <ctype.h>, which follow the program's locale. */
static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_upper(char c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_letter(char c) {
    return is_upper(c) || (c >= 'a' && c <= 'z');
}

/* The length of a lower-case word if the text opens with it, in any case; else 0. */
static size_t opens_with(const char *text, const char *word) {
    size_t length = 0;
    for (; word[length]; length++)
        if ((is_upper(text[length]) ? text[length] - 'A' + 'a' : text[length]) != word[length])
            return 0;
    return length;
}

/* The length of one of PyTorch's fields, such as ", seq = 7"; or 0. */
static size_t field_length(const char *text) {
    static const char *const fields[] = {", seq", ", op_id", ", stashed seq", ", input_op_ids"};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        size_t length = opens_with(text, fields[i]);
        const char *value = text + length + strspn(text + length, " =");
        if (!length || !memchr(text + length, '=', (size_t)(value - text) - length))
            continue;
        if (is_digit(*value))
            return (size_t)(value - text) + strspn(value, DIGITS);
        for (int depth = 0; *value == '[' || (depth && *value); value++)
            if ((depth += (*value == '[') - (*value == ']')) == 0)
                return (size_t)(value - text) + 1;
    }
    return 0;
}

/* The length of a count with what sets it off, as in " 12", "#12", "[12]" or " 3/10"; or 0. */
static size_t count_length(const char *text) {
    const char *at = text + strspn(text, " #=:_-");
    char closing = (char)(*at == '[' ? ']' : *at == '(' ? ')' : '\0');
    at += closing != '\0';
    if (!is_digit(*at))
        return 0;
    at += strspn(at, DIGITS);
    if (*at == '/' && is_digit(at[1]))
        at += 1 + strspn(at + 1, DIGITS);
    if (closing)
        return *at == closing ? (size_t)(at - text) + 1 : 0;
    return is_letter(*at) || (*at == '.' && is_digit(at[1])) ? 0 : (size_t)(at - text);
}

/* If the text opens with a word for a repetition and its count: the lengths of the two. */
static bool is_counter(const char *text, size_t *word, size_t *count) {
    static const char *const words[] = {"batch",   "cycle",     "epoch",      "frame",
                                        "iter",    "iteration", "microbatch", "minibatch",
                                        "request", "step",      "timestep",   "token"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if ((*word = opens_with(text, words[i])) && (*count = count_length(text + *word)))
            return !(strcmp(words[i], "step") == 0 &&
                     is_digit(text[*word])); /* "step2" is a part */
    return false;
}

static bool begins_word(const char *message, const char *at) {
    return is_letter(*at) &&
           (at == message || !is_letter(at[-1]) || (is_upper(*at) && !is_upper(at[-1])));
}

const char *gti_nvtx_name(char name[static GTI_NVTX_NAME_SIZE], const char *message) {
    const char *at = message ? message : "";
    size_t length = 0;
    while (*at && length < GTI_NVTX_NAME_SIZE - 1) {
        size_t kept = 0;
        size_t left_out = *at == ',' ? field_length(at) : 0;
        if (!left_out && !(begins_word(message, at) && is_counter(at, &kept, &left_out))) {
            kept = 1;
            left_out = 0;
        }
        for (; kept && length < GTI_NVTX_NAME_SIZE - 1; kept--)
            name[length++] = *at++;
        at += kept ? 0 : left_out;
    }
    if ((*at & 0xC0) == 0x80) /* the cut came within a character */
        while (length && (name[--length] & 0xC0) == 0x80)
            ;
    name[length] = '\0';
    return length ? name : memcpy(name, "[unnamed]", sizeof "[unnamed]");
}

static size_t put_utf8(char *to, uint32_t code) {
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
        code = 0xFFFD;
    size_t more = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = more; i > 0; i--, code >>= 6)
        to[i] = (char)(0x80 | (code & 0x3F));
    to[0] = (char)(leads[more] | code);
    return more + 1;
}

const char *gti_nvtx_to_utf8(char *text, size_t size, const wchar_t *message) {
    size_t length = 0;
    for (; message && *message && length + 4 < size; message++)
        length += put_utf8(text + length, (uint32_t)*message);
    text[length] = '\0';
    return text;
}

const char *gti_nvtx_wide_name(char name[static GTI_NVTX_NAME_SIZE], const wchar_t *message) {
    char text[2 * GTI_NVTX_NAME_SIZE] = "";
    return gti_nvtx_name(name, gti_nvtx_to_utf8(text, sizeof text, message));
}
