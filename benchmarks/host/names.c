/* Many names: their memory, and what a report of them does to another thread's pushes. */
#include "support/measure.h"

#include <gputime/gputime.h>
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 64, NAMES = 10000, ROUNDS = 10, ROWS = 90000, REPORTS = 5 };

static pthread_barrier_t in_step;
static atomic_bool reported;

static void time_name(const char *kind, int number) {
    char name[32];
    snprintf(name, sizeof name, "%s %d", kind, number);
    GPUTIME_SCOPE(name, gputime_host());
}

static void *use_names(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < NAMES; i++)
            time_name("name", i);
        if (round == 0 || round == ROUNDS - 1) {
            pthread_barrier_wait(&in_step);
            pthread_barrier_wait(&in_step);
        }
    }
    return unused;
}

static void measure_memory(void) {
    pthread_t threads[THREADS];
    double before = resident_kib();
    pthread_barrier_init(&in_step, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, use_names, NULL) == 0, "a new thread");
    puts("64 threads with 10,000 names each");
    for (int reading = 0; reading < 2; reading++) {
        pthread_barrier_wait(&in_step);
        expect_at_most(reading ? "after ten regions of each name" : "after one region of each name",
                       (resident_kib() - before) / 1024, 300, "MiB");
        pthread_barrier_wait(&in_step);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static int ignore_row(void *user, const gputime_row *row) {
    (void)user, (void)row;
    return 0;
}

/* Old names, and now and then a new one, which needs the pool. */
static void *push_meanwhile(void *longest_ns) {
    for (int i = 0; !reported; i++) {
        uint64_t began = now_ns();
        time_name("meanwhile", i / 1000 % 9000);
        uint64_t took = now_ns() - began;
        if (took > *(uint64_t *)longest_ns)
            *(uint64_t *)longest_ns = took;
    }
    return NULL;
}

static void measure_stalls(void) {
    gputime_reset_all();
    for (int i = 0; i < ROWS; i++)
        time_name("row", i);
    uint64_t longest_ns = 0;
    pthread_t pusher;
    require(pthread_create(&pusher, NULL, push_meanwhile, &longest_ns) == 0, "a new thread");
    uint64_t began = now_ns();
    for (int i = 0; i < REPORTS; i++)
        require(gputime_walk(ignore_row, NULL) == GPUTIME_OK, "walking the pool");
    double report_ns = (double)(now_ns() - began) / REPORTS;
    reported = true;
    pthread_join(pusher, NULL);
    printf("A report of a full pool takes %.1f ms, and the longest push beside it %.3f ms\n",
           report_ns / 1e6, (double)longest_ns / 1e6);
    expect_at_most("the longest push, against the report", (double)longest_ns / report_ns, 0.1,
                   "times");
}

int main(void) {
    measure_memory();
    measure_stalls();
    return verdict();
}
