/* A kernel's name in a few words: those that say what it does. */
#include "report/labels.h"

#define GAP "…"
enum { MOST_WORDS = 16, MOST_PINS = 3, FEWEST_LETTERS = 12, ENOUGH_OF_A_HEAD = 20 };

typedef struct word {
    const char *at;
    size_t length;
} word;

/* Its width is taken to be its bytes, other than a gap's, which is never too little. */
typedef struct line {
    char *end;
    size_t width;
} line;

static void append(line *text, word part) {
    text->end = mempcpy(text->end, part.at, part.length);
    *text->end = '\0';
    text->width += part.length;
}

static word whole(const char *text) {
    return (word){text, strlen(text)};
}

static void append_gap(line *text) {
    text->end = stpcpy(text->end, GAP);
    text->width++;
}

static bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static bool begins_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_among(word sought, const char *const *list) {
    while (*list && (strlen(*list) != sought.length || memcmp(*list, sought.at, sought.length)))
        list++;
    return *list != NULL;
}

static bool holds_any(word text, const char *const *list) {
    while (*list && !memmem(text.at, text.length, *list, strlen(*list)))
        list++;
    return *list != NULL;
}

/* ---- One long name, as cuBLAS, CUTLASS and Triton make them ---- */

static bool is_separator(char byte) {
    return byte == '_' || byte == ' ';
}

/* The "128x64" in a piece, or nothing. */
static word tile_in(word piece) {
    const char *end = piece.at + piece.length;
    const char *at = end;
    while (at > piece.at && (is_digit(at[-1]) || at[-1] == 'x'))
        at--;
    bool is_tile = at < end && is_digit(*at) && is_digit(end[-1]) &&
                   memchr(at, 'x', (size_t)(end - at)) != NULL;
    return (word){at, is_tile ? (size_t)(end - at) : 0};
}

/* What must stay, in order: a matrix product's pass, layout and first tile, or else the last piece.
 */
static size_t find_pins(word name, size_t room, word pins[static MOST_PINS]) {
    static const char *const layouts[] = {"nn",  "nt",  "tn",  "tt",  "NNN", "NNT", "NTN",
                                          "NTT", "TNN", "TNT", "TTN", "TTT", NULL};
    static const char *const passes[] = {"fprop", "bprop", "dgrad", "wgrad", NULL};
    size_t count = 0;
    bool has_pass = false;
    bool has_layout = false;
    bool has_tile = false;
    word piece = {name.at, 0};
    for (const char *at = name.at, *end = at + name.length; at < end; at += piece.length + 1) {
        for (piece = (word){at, 0}; at + piece.length < end && !is_separator(at[piece.length]);)
            piece.length++;
        word tile = tile_in(piece);
        if ((!has_layout && (has_layout = is_among(piece, layouts))) ||
            (!has_pass && room >= GTI_LEAST_ROOM && (has_pass = is_among(piece, passes))))
            pins[count++] = piece;
        else if (!has_tile && (has_tile = tile.length > 0 && tile.length < room / 2))
            pins[count++] = tile;
    }
    if (has_tile)
        return count;
    const char *end = name.at + name.length;
    const char *tail = piece.length && piece.length <= room / 3 ? piece.at : end - room / 3;
    while (tail < end && gti_continues_character(*tail))
        tail++;
    pins[0] = (word){tail, (size_t)(end - tail)};
    return 1;
}

/* The name up to `cut`, and the pins that lie beyond. */
static void append_cut(line *text, word name, const char *cut, const word *pins, size_t count) {
    append(text, (word){name.at, (size_t)(cut - name.at)});
    for (const word *pin = pins; pin < pins + count; pin++) {
        const char *end = pin->at + pin->length;
        if (end <= cut)
            continue;
        if (pin->at > cut + 1) {
            append_gap(text);
            cut = pin->at;
        }
        append(text, (word){cut, (size_t)(end - cut)});
        cut = end;
    }
    if (cut < name.at + name.length)
        append_gap(text);
}

static void append_squeezed(line *text, word name, size_t room) {
    if (name.length <= room) {
        append(text, name);
        return;
    }
    word pins[MOST_PINS];
    size_t count = find_pins(name, room, pins);
    const char *cut = name.at + room;
    for (;; cut--) {
        char trial[2 * GTI_ABRIDGED_SIZE];
        line tried = {trial, 0};
        append_cut(&tried, name, cut, pins, count);
        if (cut == name.at || (tried.width <= room && !gti_continues_character(*cut)))
            break;
    }
    const char *boundary = cut;
    while (boundary > name.at && !is_separator(*boundary))
        boundary--;
    bool is_near = boundary > name.at && cut - boundary < FEWEST_LETTERS;
    append_cut(text, name, is_near ? boundary : cut, pins, count);
}

/* ---- C++ ---- */

/* In the order in which they get room. A library's word stands in where there is no operation. */
typedef enum role { FUNCTOR, OPERATION, LIBRARY, ELEMENT, ROLES } role;

typedef struct function {
    word head;
    word arguments; /* the template's, without their brackets, if they follow the head */
    word words[ROLES][MOST_WORDS];
    size_t counts[ROLES];
} function;

static role role_of(word text, word outermost_scope, bool is_in_parameters) {
    static const char *const elements[] = {
        "float",         "double",      "Half",       "half", "__half",
        "half_t",        "BFloat16",    "bfloat16_t", "long", "__nv_bfloat16",
        "Float8_e4m3fn", "Float8_e5m2", "complex",    NULL};
    static const char *const keywords[] = {"bool",     "char",     "const", "false",  "int",
                                           "lambda",   "operator", "short", "signed", "true",
                                           "unsigned", "void",     NULL};
    static const char *const libraries[] = {"std", "thrust", "cub", "cuda", "cute", "Kokkos", NULL};
    static const char *const plumbing[] = {
        "array",     "Array",         "tuple",        "Metadata", "OffsetCalculator", "Iterator",
        "iterator",  "BinaryFunctor", "UnaryFunctor", "ReduceOp", "wrapper",          "gpu_kernel",
        "gpu_index", "Cast",          "Opaque",       "olicy",    "Params",           NULL};
    static const char *const functors[] = {"unctor", NULL};
    const char *after = text.at + text.length;
    if (is_among(text, elements))
        return ELEMENT;
    bool owns_lambda = begins_with(after, "::{lambda") || begins_with(after, "::operator");
    if (is_in_parameters || is_digit(*text.at) || is_among(text, keywords) ||
        holds_any(text, plumbing) || (*after == ':' && !owns_lambda))
        return ROLES;
    if (is_among(outermost_scope, libraries))
        return LIBRARY;
    return holds_any(text, functors) ? FUNCTOR : OPERATION;
}

static void add_word(function *parsed, role its, word text) {
    if (its == ROLES || parsed->counts[its] == MOST_WORDS)
        return;
    for (size_t i = 0; i < parsed->counts[its]; i++)
        if (parsed->words[its][i].length == text.length &&
            memcmp(parsed->words[its][i].at, text.at, text.length) == 0)
            return;
    parsed->words[its][parsed->counts[its]++] = text;
}

/* A function that is only called "kernel" is known by its namespace. */
static void set_head(function *parsed, word text) {
    static const char *const vague[] = {"kernel", "Kernel", "run", NULL};
    word last = parsed->head;
    bool is_scoped = last.at && last.at + last.length + 2 == text.at && is_among(text, vague);
    parsed->head = is_scoped ? (word){last.at, last.length + 2 + text.length} : text;
    parsed->arguments = (word){0};
}

/* False unless it reads as a function's name: an optional type, scopes, and paired brackets. */
static bool parse(const char *name, function *parsed) {
    const char *parameters = gti_find_parameters(name, strlen(name));
    const char *end = parameters ? parameters : name + strlen(name);
    bool may_have_type = begins_with(name, "void ") || strstr(name, "::");
    int angles = 0;
    int rounds = 0;
    int addresses = 0; /* the brackets of &(function), which hold no parameters */
    word scope = {name, 0};
    for (const char *at = name; at < end; at++) {
        word text = {at, gti_word_length(at)};
        if (text.length) {
            if (at == name || at[-1] != ':')
                scope = text;
            if (angles > 0)
                add_word(parsed, role_of(text, scope, rounds > addresses), text);
            else if (rounds == 0)
                set_head(parsed, text);
            at += text.length - 1;
        } else if (*at == ' ' && angles == 0 && rounds == 0) {
            if (!may_have_type)
                return false;
            *parsed = (function){0};
        } else if (*at == '<' && angles++ == 0) {
            parsed->arguments.at = at + 1;
        } else if (*at == '>' && --angles == 0 && parsed->arguments.at) {
            parsed->arguments.length = (size_t)(at - parsed->arguments.at);
        } else if (*at == '(') {
            addresses += rounds++ == addresses && at > name && at[-1] == '&';
        } else if (*at == ')') {
            addresses -= rounds-- == addresses;
        }
        if (angles < 0 || rounds < 0)
            return false;
    }
    return angles == 0 && rounds == 0 && parsed->head.at && (parameters || end[-1] == '>');
}

/* All the arguments, less their scopes. False if they have brackets of their own, or do not fit. */
static bool append_plain_arguments(line *text, word arguments, size_t room) {
    line tried = *text;
    append(&tried, whole("<"));
    for (const char *at = arguments.at, *end = at + arguments.length; at < end;) {
        word part = {at, gti_word_length(at)};
        bool is_scope = begins_with(at + part.length, "::");
        part.length += is_scope ? 2 : part.length == 0;
        if (strchr("<({", *at) || (!is_scope && tried.width + part.length >= room))
            return false;
        if (!is_scope)
            append(&tried, part);
        at += part.length;
    }
    append(&tried, whole(">"));
    *text = tried;
    return true;
}

static size_t choose_words(const function *parsed, word chosen[static 3 * MOST_WORDS]) {
    size_t count = 0;
    for (role its = FUNCTOR; its <= LIBRARY && (its < LIBRARY || count == 0); its++)
        for (size_t i = 0; i < parsed->counts[its]; i++)
            chosen[count++] = parsed->words[its][i];
    if (parsed->counts[ELEMENT] > 0) {
        size_t place = count > 0;
        memmove(chosen + place + 1, chosen + place, (count++ - place) * sizeof *chosen);
        chosen[place] = parsed->words[ELEMENT][0];
    }
    return count;
}

static void append_function(line *text, const function *parsed, size_t room) {
    line start = *text;
    if (parsed->arguments.length && parsed->head.length + 2 < room) {
        append(text, parsed->head);
        if (append_plain_arguments(text, parsed->arguments, room))
            return;
        *text = start;
    }
    word chosen[3 * MOST_WORDS];
    size_t count = choose_words(parsed, chosen);
    bool first_tells = count > (parsed->counts[ELEMENT] > 0);
    size_t owed = first_tells ? chosen[0].length + 2 : 0;
    if (first_tells && parsed->counts[ELEMENT] > 0 &&
        owed + chosen[1].length + 2 + ENOUGH_OF_A_HEAD <= room)
        owed += chosen[1].length + 2;
    append_squeezed(text, parsed->head, owed < room - room / 3 ? room - owed : room / 3);
    const char *separator = "<";
    for (size_t i = 0; i < count; i++) {
        size_t used = text->width + strlen(separator) + 1;
        if (used + chosen[i].length > room && (i > 0 || !first_tells))
            break;
        append(text, whole(separator));
        append_squeezed(text, chosen[i], room - used);
        separator = ", ";
    }
    append(text, whole(*separator == '<' ? "" : ">"));
}

void gti_abridge(char label[static GTI_ABRIDGED_SIZE], const char *name, size_t room) {
    line text = {label, 0};
    function parsed = {0};
    if (strlen(name) > room && parse(name, &parsed))
        append_function(&text, &parsed, room);
    else
        append_squeezed(&text, whole(name), room);
}
