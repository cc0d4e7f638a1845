/* A timer's life and settings. */
#include "core/timer.h"

#include "core/attribution.h"
#include "platform/text.h"

#include <stdlib.h>
#include <string.h>

#define TEXT_(number) #number
#define TEXT(number) TEXT_(number)

const char *gputime_version(void) {
    return TEXT(GPUTIME_VERSION_MAJOR) "." TEXT(GPUTIME_VERSION_MINOR) "." TEXT(
        GPUTIME_VERSION_PATCH);
}

#define NO_MEMORY                                                                                  \
    { .status = GPUTIME_ERROR_MEMORY, .drop = GPUTIME_DROP_MEMORY, .what = "out of memory" }

const gti_details gti_plain = {
    .max_pending = 65536, .apis = ~0U, .failure = NO_MEMORY, .last_failure = NO_MEMORY};

gputime_status gti_no_timer(void) {
    return gti_raise(GPUTIME_ERROR_ARGUMENT, "the timer is NULL");
}

void gti_timer_lock_last(gputime_timer *timer) {
    gti_acquire_last(&timer->lock);
    if (gti_timer_forked(timer))
        gti_timer_forget_parent(timer);
}

const char *gti_timer_name(const gputime_timer *timer) {
    const char *name = timer->node ? timer->node->name : gti_details_of(timer)->name;
    return name ? name : "";
}

void gti_timer_label(gputime_timer *timer, char label[static GTI_LABEL_SIZE]) {
    gti_timer_lock(timer);
    gti_quote(label, GTI_LABEL_SIZE, gti_timer_name(timer));
    gti_release(&timer->lock);
}

void gti_timer_notice(const gputime_timer *timer, const gti_failure *failure, gti_notice *notice) {
    if ((timer->is_shadow || timer->is_command) && gti_profile_is_unasked())
        return;
    if (notice->failure.status == GPUTIME_OK && failure->status != GPUTIME_OK) {
        notice->failure = *failure;
        gti_quote(notice->label, sizeof notice->label, gti_timer_name(timer));
    }
}

gputime_status gti_timer_raise(gputime_timer *timer, const gti_failure *failure) {
    gti_notice notice = {.failure = *failure};
    gti_timer_label(timer, notice.label);
    return gti_raise_notice(&notice);
}

gputime_status gti_timer_misuse(gputime_timer *timer, gputime_status status, const char *what) {
    return gti_timer_raise(timer, &(gti_failure){.status = status, .what = what});
}

gputime_timer *gti_timer_new(void) {
    gputime_timer *timer = calloc(1, sizeof *timer);
    if (timer) {
        atomic_init(&timer->generation, gti_generation);
        atomic_init(&timer->details, (gti_details *)&gti_plain);
        timer->lock.level = GTI_LEVEL_TIMER;
        timer->account = &timer->first_account;
    }
    return timer;
}

gti_details *gti_timer_details_locked(gputime_timer *timer) {
    if (!gti_timer_is_plain(timer))
        return gti_details_of(timer);
    gti_details *details = malloc(sizeof *details);
    if (details) {
        memcpy(details, &gti_plain, sizeof *details);
        atomic_store(&timer->details, details);
    }
    return details;
}

gti_details *gti_timer_details(gputime_timer *timer) {
    if (!gti_timer_is_plain(timer))
        return gti_details_of(timer);
    gti_timer_lock(timer);
    gti_details *details = gti_timer_details_locked(timer);
    gti_release(&timer->lock);
    return details;
}

gputime_timer *gputime_create(unsigned apis) {
    GTI_DEFER_CANCELLATION;
    if (!gti_load_any(apis))
        return NULL;
    gputime_timer *timer = gti_timer_new();
    if (timer && gti_timer_details(timer)) {
        gti_details_of(timer)->apis = apis;
        return timer;
    }
    free(timer);
    gti_raise(GPUTIME_ERROR_MEMORY, "out of memory for a new timer");
    return NULL;
}

void gti_timer_abandon(gputime_timer *timer) {
    gti_region *open = gti_open_region(timer);
    if (open) {
        atomic_store(&gti_details_of(timer)->open, NULL);
        gti_region_recycle(timer, open);
    }
    atomic_store(&timer->started_ns, 0);
}

static void free_details(gti_details *details) {
    for (gti_region *region = details->spare, *next; region; region = next) {
        next = region->next;
        if (region->ticket.backend->dispose)
            region->ticket.backend->dispose(region->state);
        free(region);
    }
    gti_history_resize(&details->history, 0);
    free(details->name);
    free(details);
}

void gti_timer_free(gputime_timer *timer) {
    gti_timer_lock(timer);
    gti_timer_abandon(timer);
    gti_flight_discard(timer);
    gti_flight_discard_replaying(timer);
    if (gti_details_of(timer)->ready)
        gti_region_keep(timer, gti_details_of(timer)->ready);
    gti_release(&timer->lock);
    if (!gti_timer_is_plain(timer))
        free_details(gti_details_of(timer));
    gti_tally_free(&timer->first_account.tally);
    for (gti_account *account = timer->first_account.next, *next; account; account = next) {
        next = account->next;
        gti_tally_free(&account->tally);
        free(account);
    }
    free(timer->unit);
    free(timer);
}

void gputime_destroy(gputime_timer *timer) {
    if (timer && !timer->node) {
        GTI_DEFER_CANCELLATION;
        gti_timer_free(timer);
        gti_trim();
    }
}

gti_account *gti_timer_account(gputime_timer *timer, const gti_backend *backend,
                               const gti_device *device) {
    gti_account *account = &timer->first_account;
    while (timer->node && account->backend &&
           (account->backend != backend || account->device != device)) {
        if (!account->next)
            account->next = calloc(1, sizeof *account);
        account = account->next;
        if (!account)
            return NULL;
    }
    if (account->backend != backend || account->device != device) {
        account->backend = backend;
        account->device = device;
    }
    return account;
}

/* Whether any region since the last reset has work, or may have. */
static bool has_work(const gputime_timer *timer) {
    const gti_details *details = gti_details_of(timer);
    bool found = gti_timer_is_recording(timer) && timer->work >= 0;
    for (const gti_account *account = &timer->first_account; account; account = account->next)
        found |= account->tally.unit[0] != '\0';
    for (const gti_region *region = details->oldest; region; region = region->next)
        found |= region->ticket.work >= 0;
    return found || details->replaying;
}

bool gti_timer_set_unit(gputime_timer *timer, const char *unit, gti_failure *failure) {
    if (timer->unit && strcmp(timer->unit, unit) == 0)
        return true;
    if (timer->unit && (!timer->unit_released || has_work(timer)))
        return gti_fail(failure, GPUTIME_ERROR_ARGUMENT, GPUTIME_DROP_NONE,
                        "its work has another unit already");
    if (strnlen(unit, GTI_UNIT_SIZE) == GTI_UNIT_SIZE)
        return gti_fail(failure, GPUTIME_ERROR_LIMIT, GPUTIME_DROP_NONE,
                        "past the limit of 31 bytes in a unit");
    char *copy = strdup(unit);
    if (!copy)
        return gti_fail(failure, GPUTIME_ERROR_MEMORY, GPUTIME_DROP_NONE, "out of memory");
    free(timer->unit);
    timer->unit = copy;
    timer->unit_released = false;
    return true;
}

void gti_timer_clear(gputime_timer *timer) {
    gti_flight_discard(timer);
    for (gti_account *account = &timer->first_account; account; account = account->next)
        gti_account_clear(account);
    timer->closed = 0;
    timer->last_order = 0;
    timer->last = GTI_NO_LAST;
    timer->unit_released = true;
    if (!gti_timer_is_plain(timer)) {
        gti_details *details = gti_details_of(timer);
        gti_history_clear(&details->history);
        details->has_captured = details->replaying != NULL;
        details->fault = (gti_failure){0};
    }
}

gputime_status gputime_reset(gputime_timer *timer) {
    if (!timer)
        return gti_no_timer();
    GTI_DEFER_CANCELLATION;
    gti_timer_lock(timer);
    gti_timer_clear(timer);
    if (!timer->node) {
        gti_timer_abandon(timer);
        atomic_store(&timer->state, GTI_IDLE);
        /* Replays to come must not mix with another backend's regions. */
        if (!gti_details_of(timer)->replaying)
            timer->first_account.backend = NULL;
    }
    gti_release(&timer->lock);
    gti_trim();
    return GPUTIME_OK;
}

gputime_status gputime_set_name(gputime_timer *timer, const char *name) {
    if (!timer)
        return gti_no_timer();
    if (timer->node)
        return gti_timer_misuse(timer, GPUTIME_ERROR_ARGUMENT,
                                "the pool's timers keep their names");
    if (!name)
        return gti_timer_misuse(timer, GPUTIME_ERROR_ARGUMENT, "the name is NULL");
    if (strnlen(name, GTI_MAX_NAME + 1) > GTI_MAX_NAME)
        return gti_timer_misuse(timer, GPUTIME_ERROR_LIMIT, GTI_NAME_TOO_LONG);
    char *copy = strdup(name);
    if (!copy)
        return gti_timer_misuse(timer, GPUTIME_ERROR_MEMORY, "out of memory for its name");
    gti_timer_lock(timer);
    char *old = gti_details_of(timer)->name;
    gti_details_of(timer)->name = copy;
    gti_release(&timer->lock);
    free(old);
    return GPUTIME_OK;
}

const char *gputime_name(gputime_timer *timer) {
    if (!timer) {
        gti_no_timer();
        return "";
    }
    gti_timer_lock(timer);
    const char *name = gti_timer_name(timer);
    gti_release(&timer->lock);
    return name;
}

const char *gputime_backend_name(gputime_timer *timer) {
    if (!timer) {
        gti_no_timer();
        return "";
    }
    gti_timer_lock(timer);
    const gti_backend *backend = timer->account->backend;
    gti_release(&timer->lock);
    return backend ? backend->name : "";
}

gti_place gti_timer_place(gputime_timer *timer) {
    gti_timer_lock(timer);
    gti_place place = {timer->account->device, (uintptr_t)timer->account->stream};
    gti_release(&timer->lock);
    return place;
}

gputime_status gputime_set_max_pending(gputime_timer *timer, size_t regions) {
    if (!timer)
        return gti_no_timer();
    if (!regions)
        return gti_timer_misuse(timer, GPUTIME_ERROR_ARGUMENT,
                                "the limit of regions in flight must be at least 1");
    gti_details *details = gti_timer_details(timer);
    if (!details)
        return gti_timer_misuse(timer, GPUTIME_ERROR_MEMORY, "out of memory");
    details->max_pending = regions;
    return GPUTIME_OK;
}

gputime_status gputime_keep_samples(gputime_timer *timer, size_t count) {
    if (!timer)
        return gti_no_timer();
    gti_timer_lock(timer);
    gti_details *details = gti_timer_details_locked(timer);
    bool resized = details && gti_history_resize(&details->history, count);
    gti_release(&timer->lock);
    if (!resized)
        return gti_timer_misuse(timer, GPUTIME_ERROR_MEMORY, "out of memory for kept samples");
    return GPUTIME_OK;
}
