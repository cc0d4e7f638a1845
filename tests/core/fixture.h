/* What the core's tests share. */
#ifndef FIXTURE_H
#define FIXTURE_H

#include "core/scripted.h"
#include "support/cases.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Named "subject", for the host and the scripted backend; made before each test. */
extern gputime_timer *timer;

/* A closed gate that outlasts the test. */
extern atomic_bool gate;

gputime_timer *new_timer(void);

/* A start and a stop, and a push and a pop, that must succeed. */
void time_on(gputime_timer *, gputime_stream);
void push_and_pop(const char *name, gputime_stream);
#define REGION(...) time_on(timer, SCRIPTED(__VA_ARGS__))

/* A name for each number, valid until this thread's next call. */
const char *number(int);

gputime_stats taken_from(gputime_timer *);
gputime_sample sample_at(uint64_t index);
uint64_t refused_pushes(void);

pthread_t start_thread(void *(*run)(void *), void *argument);
void run_on_a_thread(void *(*run)(void *), void *argument);

/* The bytes that the allocator has handed out; 0 under a sanitizer, which has its own. */
size_t heap_in_use(void);

/* A seeded generator. */
uint64_t random_below(uint64_t *state, uint64_t limit);

#endif
