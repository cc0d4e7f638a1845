/* The calls of NVTX 2 and 3. Its layouts and numbers are fixed, and written out here so that the
 * library needs none of its headers. */
#include "runtime/nvtx.h"

#include "core/interception.h"
#include "core/ranges.h"
#include "platform/library.h"
#include "runtime/start.h"

#include <dlfcn.h>
#include <string.h>

enum { CALLBACKS_TABLE = 1, CORE_MODULE = 1, DOMAINS_MODULE = 5 };
enum { ASCII_MESSAGE = 1, WIDE_MESSAGE = 2, REGISTERED_MESSAGE = 3 };
enum { LEVEL_UNKNOWN = -2, DOMAINS_WITH_LEVELS = 64 };

typedef void (*function)(void);

typedef struct callbacks {
    size_t size;
    int (*get_slots)(int module, function ***slots, unsigned *count);
} callbacks;

typedef struct attributes {
    uint16_t version, size;
    uint32_t category, colour_type, colour, payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
} attributes;

/* ---- Strings and domains: a handle is a node that holds the name ---- */

/* Under the set-up lock, so that a forked child finds them whole. */
static gti_tree strings, domains;

static const gti_node *intern(gti_tree *tree, const char *name) {
    static const gti_node nameless = {.id = UINT32_MAX};
    gti_setup_begin();
    const gti_node *node = gti_tree_add(tree, NULL, name, strlen(name));
    gti_setup_end();
    return node ? node : &nameless; /* NULL would be the default domain */
}

static const gti_node *register_ascii(const gti_node *domain, const char *message) {
    char name[GTI_NVTX_NAME_SIZE];
    (void)domain;
    return intern(&strings, gti_nvtx_name(name, message));
}

static const gti_node *register_wide(const gti_node *domain, const wchar_t *message) {
    char name[GTI_NVTX_NAME_SIZE];
    (void)domain;
    return intern(&strings, gti_nvtx_wide_name(name, message));
}

static const gti_node *create_ascii(const char *name) {
    return intern(&domains, name ? name : "");
}

static const gti_node *create_wide(const wchar_t *wide) {
    char name[GTI_NVTX_NAME_SIZE];
    return intern(&domains, gti_nvtx_to_utf8(name, sizeof name, wide));
}

static const char *name_of(char name[static GTI_NVTX_NAME_SIZE], const attributes *event) {
    int32_t type = event && event->size >= sizeof *event ? event->message_type : 0;
    const gti_node *registered = type == REGISTERED_MESSAGE ? event->message : NULL;
    if (registered && registered->name_length)
        return registered->name;
    if (type == WIDE_MESSAGE)
        return gti_nvtx_wide_name(name, event->message);
    return gti_nvtx_name(name, type == ASCII_MESSAGE ? event->message : NULL);
}

/* ---- The default domain ---- */

/* PyTorch runs a backward pass on threads of its own, while the caller waits in its range. */
static bool is_autograd_thread(void) {
    static const char prefix[] = "pt_autograd_";
    static _Thread_local char name[16];
    if (!*name)
        gti_thread_name(name);
    return strncmp(name, prefix, sizeof prefix - 1) == 0;
}

static int push(const char *name) {
    gti_start();
    if (gti_range_would_be_outermost() && is_autograd_thread())
        gti_range_follow_lender();
    return gti_range_push(name);
}

static int push_ascii(const char *message) {
    char name[GTI_NVTX_NAME_SIZE];
    return push(gti_nvtx_name(name, message));
}

static int push_wide(const wchar_t *message) {
    char name[GTI_NVTX_NAME_SIZE];
    return push(gti_nvtx_wide_name(name, message));
}

static int push_event(const attributes *event) {
    char name[GTI_NVTX_NAME_SIZE];
    return push(name_of(name, event));
}

static uint64_t start(const char *name) {
    gti_start();
    return gti_range_start(name);
}

static uint64_t start_ascii(const char *message) {
    char name[GTI_NVTX_NAME_SIZE];
    return start(gti_nvtx_name(name, message));
}

static uint64_t start_wide(const wchar_t *message) {
    char name[GTI_NVTX_NAME_SIZE];
    return start(gti_nvtx_wide_name(name, message));
}

static uint64_t start_event(const attributes *event) {
    char name[GTI_NVTX_NAME_SIZE];
    return start(name_of(name, event));
}

/* ---- Any domain. The others only get their levels and ids. ---- */

static _Thread_local int levels[DOMAINS_WITH_LEVELS];

static int push_in(const gti_node *domain, const attributes *event) {
    if (!domain)
        return push_event(event);
    if (domain->id >= DOMAINS_WITH_LEVELS || levels[domain->id] == INT32_MAX)
        return LEVEL_UNKNOWN;
    return levels[domain->id]++;
}

static int pop_in(const gti_node *domain) {
    if (!domain)
        return gti_range_pop();
    if (domain->id >= DOMAINS_WITH_LEVELS)
        return LEVEL_UNKNOWN;
    return levels[domain->id] ? --levels[domain->id] : -1;
}

static uint64_t start_in(const gti_node *domain, const attributes *event) {
    return domain ? gti_range_start(NULL) : start_event(event);
}

static void end_in(const gti_node *domain, uint64_t id) {
    (void)domain; /* an id is unique in the process */
    gti_range_end(id);
}

/* ---- Taking over ---- */

static const struct {
    int module;
    unsigned slot;
    function call;
} calls[] = {
    {CORE_MODULE, 4, (function)start_event},        {CORE_MODULE, 5, (function)start_ascii},
    {CORE_MODULE, 6, (function)start_wide},         {CORE_MODULE, 7, (function)gti_range_end},
    {CORE_MODULE, 8, (function)push_event},         {CORE_MODULE, 9, (function)push_ascii},
    {CORE_MODULE, 10, (function)push_wide},         {CORE_MODULE, 11, (function)gti_range_pop},
    {DOMAINS_MODULE, 2, (function)start_in},        {DOMAINS_MODULE, 3, (function)end_in},
    {DOMAINS_MODULE, 4, (function)push_in},         {DOMAINS_MODULE, 5, (function)pop_in},
    {DOMAINS_MODULE, 10, (function)register_ascii}, {DOMAINS_MODULE, 11, (function)register_wide},
    {DOMAINS_MODULE, 12, (function)create_ascii},   {DOMAINS_MODULE, 13, (function)create_wide},
};

bool gti_inject_nvtx(int release, gti_nvtx_tables tables) {
    /* NVTX would have taken such a tool, had the variable not been set. */
    int (*other)(gti_nvtx_tables);
    if (gti_find_function(RTLD_DEFAULT, "InitializeInjectionNvtx2Preinject", (void *)&other)) {
        if (gti_is_intercepted())
            gti_intercepted_note("NVTX", "the program has loaded another tool for it");
        return other(tables) != 0;
    }
    const callbacks *table = gti_inject(release) ? tables(CALLBACKS_TABLE) : NULL;
    if (!table || table->size < sizeof *table)
        return false;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        function **slots = NULL;
        unsigned count = 0;
        if (table->get_slots(calls[i].module, &slots, &count) && calls[i].slot < count &&
            slots[calls[i].slot])
            *slots[calls[i].slot] = calls[i].call;
    }
    return true;
}
