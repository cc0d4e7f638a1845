#include "core/actor.h"

#include <stdlib.h>

static gti_actor *actors;
static _Thread_local gti_actor *this_threads;

const gti_actor *gti_actor_numbered(uint16_t number) {
    const gti_actor *actor = number ? actors : NULL;
    while (actor && actor->number != number)
        actor = actor->next;
    return actor;
}

/* A number is not used again for as long as can be, since a gputime_parent may still hold it. */
static uint16_t next_number(void) {
    static uint64_t given;
    for (unsigned tries = 0; tries < UINT16_MAX; tries++) {
        uint16_t number = (uint16_t)(given++ % UINT16_MAX + 1);
        if (given <= UINT16_MAX || !gti_actor_numbered(number))
            return number;
    }
    return 0;
}

static void free_if_done(gti_actor *actor) {
    if (!actor->ended || actor->owners)
        return;
    gti_actor **link = &actors;
    while (*link != actor)
        link = &(*link)->next;
    *link = actor->next;
    free(actor);
}

static void end_thread(gti_thread_hook *hook) {
    gti_actor *actor = (gti_actor *)hook;
    this_threads = NULL;
    gti_acquire(&gti_claims_lock);
    actor->ended = true;
    free_if_done(actor);
    gti_release(&gti_claims_lock);
}

GTI_RARE static gti_actor *join(void) {
    gti_actor *actor = calloc(1, sizeof *actor);
    if (!actor)
        return NULL;
    actor->hook.finish = end_thread;
    gti_at_thread_end(&actor->hook);
    gti_acquire(&gti_claims_lock);
    actor->number = next_number();
    actor->next = actors;
    actors = actor;
    gti_release(&gti_claims_lock);
    return this_threads = actor;
}

gti_actor *gti_this_actor(void) {
    return this_threads ? this_threads : join();
}

void gti_actor_release(gti_actor *actor) {
    actor->owners--;
    free_if_done(actor);
}

void gti_actors_forget(void) {
    actors = this_threads;
    if (actors) {
        actors->next = NULL;
        actors->owners = 0;
    }
}

static bool works_for_another(const gti_actor *actor) {
    return actor->entry && actor->entry->links[0] && actor->entry->links[0] != actor->number;
}

static bool has_region_open(const gti_actor *actor) {
    return actor->owners || atomic_load_explicit(&actor->inside, memory_order_relaxed) ||
           works_for_another(actor);
}

/* The stream's place among the recent ones; or that of the least recent, if it is not there. */
static unsigned place_of(const gti_actor *actor, const gti_site *site) {
    unsigned oldest = 0;
    for (unsigned at = 0; at < GTI_RECENT_STREAMS; at++) {
        if (!actor->recent[at].order || gti_same_stream(&actor->recent[at].site, site))
            return at;
        if (actor->recent[at].order < actor->recent[oldest].order)
            oldest = at;
    }
    return oldest;
}

static const gti_actor *last_to_launch_on(const gti_site *site) {
    const gti_actor *last = NULL;
    uint64_t order = 0;
    for (const gti_actor *actor = actors; actor; actor = actor->next) {
        if (!has_region_open(actor))
            continue;
        unsigned at = place_of(actor, site);
        if (actor->recent[at].order > order && gti_same_stream(&actor->recent[at].site, site)) {
            order = actor->recent[at].order;
            last = actor;
        }
    }
    return last;
}

/* Threads that have entered its regions are no rivals of it. */
static const gti_actor *only_one_with_a_region(void) {
    const gti_actor *only = NULL;
    for (const gti_actor *actor = actors; actor; actor = actor->next) {
        if (!has_region_open(actor) || works_for_another(actor))
            continue;
        if (only)
            return NULL;
        only = actor;
    }
    return only;
}

const gti_actor *gti_actor_lender(const gti_actor *actor) {
    unsigned newest = 0;
    for (unsigned at = 1; at < GTI_RECENT_STREAMS; at++)
        if (actor->recent[at].order > actor->recent[newest].order)
            newest = at;
    const gti_actor *last =
        actor->recent[newest].order ? last_to_launch_on(&actor->recent[newest].site) : NULL;
    if (last && works_for_another(last)) /* perhaps another such thread, in a range of its own */
        last = gti_actor_numbered(last->entry->links[0]);
    return last ? last : only_one_with_a_region();
}

const gti_actor *gti_actor_launches(gti_actor *actor, const gti_site *site) {
    static uint64_t launches;
    if (actor) {
        unsigned at = place_of(actor, site);
        actor->recent[at].site = *site;
        actor->recent[at].order = ++launches;
        if (has_region_open(actor))
            return actor;
    }
    const gti_actor *last = last_to_launch_on(site);
    return last ? last : only_one_with_a_region();
}
