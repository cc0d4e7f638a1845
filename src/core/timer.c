/* A timer's life and settings. */
#include "core/timer.h"

#include "platform/text.h"
#include "platform/thread.h"

#include <stdlib.h>
#include <string.h>

#define TEXT_(number) #number
#define TEXT(number) TEXT_(number)

const char *gputime_version(void) {
    return TEXT(GPUTIME_VERSION_MAJOR) "." TEXT(GPUTIME_VERSION_MINOR) "." TEXT(
        GPUTIME_VERSION_PATCH);
}

gputime_status gti_no_timer(void) {
    return gti_raise(GPUTIME_ERROR_ARGUMENT, "the timer is NULL");
}

const char *gti_timer_name(const gputime_timer *timer) {
    if (timer->node)
        return timer->node->name;
    return timer->name ? timer->name : "";
}

void gti_timer_notice(const gputime_timer *timer, const gti_failure *failure, gti_notice *notice) {
    if (notice->failure.status == GPUTIME_OK && failure->status != GPUTIME_OK) {
        notice->failure = *failure;
        gti_quote(notice->label, sizeof notice->label, gti_timer_name(timer));
    }
}

gputime_status gti_timer_raise(gputime_timer *timer, const gti_failure *failure) {
    gti_notice notice = {0};
    gti_timer_lock(timer);
    gti_timer_notice(timer, failure, &notice);
    gti_release(&timer->lock);
    return gti_raise_notice(&notice);
}

gputime_status gti_timer_misuse(gputime_timer *timer, gputime_status status, const char *what) {
    return gti_timer_raise(timer, &(gti_failure){.status = status, .what = what});
}

gputime_timer *gti_timer_new(unsigned apis) {
    gputime_timer *timer = calloc(1, sizeof *timer);
    if (timer) {
        atomic_init(&timer->generation, gti_generation);
        timer->lock.level = GTI_LEVEL_TIMER;
        timer->apis = apis;
        timer->max_pending = GTI_DEFAULT_MAX_PENDING;
        timer->account = &timer->first_account;
    }
    return timer;
}

gputime_timer *gputime_create(unsigned apis) {
    if (!gti_load_any(apis))
        return NULL;
    gputime_timer *timer = gti_timer_new(apis);
    if (!timer)
        gti_raise(GPUTIME_ERROR_MEMORY, "out of memory for a new timer");
    return timer;
}

static void discard_open(gputime_timer *timer) {
    gti_region *open = atomic_exchange(&timer->open, NULL);
    if (open)
        gti_queue_recycle(timer, open);
    atomic_store(&timer->state, GTI_IDLE);
}

void gti_timer_free(gputime_timer *timer) {
    gti_timer_lock(timer);
    discard_open(timer);
    gti_queue_discard(timer);
    gti_queue_discard_replaying(timer);
    gti_release(&timer->lock);
    if (timer->ready) {
        timer->ready->next = timer->spare;
        timer->spare = timer->ready;
    }
    for (gti_region *region = timer->spare, *next; region; region = next) {
        next = region->next;
        if (region->ticket.backend->dispose)
            region->ticket.backend->dispose(region->state);
        free(region);
    }
    gti_tally_free(&timer->first_account.tally);
    for (gti_account *account = timer->first_account.next, *next; account; account = next) {
        next = account->next;
        gti_tally_free(&account->tally);
        free(account);
    }
    gti_history_resize(&timer->history, 0);
    free(timer->name);
    free(timer);
}

void gputime_destroy(gputime_timer *timer) {
    if (timer && !timer->node) {
        gti_timer_free(timer);
        gti_trim();
    }
}

bool gti_timer_select(gputime_timer *timer, const gti_backend *backend, const gti_device *device) {
    gti_account *account = &timer->first_account;
    if (timer->node) {
        while (account->backend && (account->backend != backend || account->device != device)) {
            if (!account->next)
                account->next = calloc(1, sizeof *account);
            account = account->next;
            if (!account)
                return false;
        }
    }
    account->backend = backend;
    account->device = device;
    timer->account = account;
    return true;
}

void gti_timer_clear(gputime_timer *timer) {
    gti_queue_discard(timer);
    for (gti_account *account = &timer->first_account; account; account = account->next)
        gti_account_clear(account);
    gti_history_clear(&timer->history);
    timer->closed = 0;
    timer->last_order = 0;
    timer->last_measured = false;
    timer->has_captured = timer->replaying != NULL;
    timer->last_failure = (gti_failure){0};
    timer->fault = (gti_failure){0};
}

gputime_status gputime_reset(gputime_timer *timer) {
    if (!timer)
        return gti_no_timer();
    gti_timer_lock(timer);
    gti_timer_clear(timer);
    if (!timer->node) {
        discard_open(timer);
        if (!timer->replaying) /* replays to come must not mix with another backend's regions */
            timer->first_account.backend = NULL;
    }
    if (!timer->replaying && atomic_load(&timer->state) != GTI_RECORDING)
        timer->unit[0] = '\0';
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
    char *old = timer->name;
    timer->name = copy;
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
    timer->max_pending = regions;
    return GPUTIME_OK;
}

gputime_status gputime_keep_samples(gputime_timer *timer, size_t count) {
    if (!timer)
        return gti_no_timer();
    gti_timer_lock(timer);
    bool resized = gti_history_resize(&timer->history, count);
    gti_release(&timer->lock);
    if (!resized)
        return gti_timer_misuse(timer, GPUTIME_ERROR_MEMORY, "out of memory for kept samples");
    return GPUTIME_OK;
}
