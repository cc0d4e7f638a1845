/* Random threads, streams, nesting and graphs, against a model of who owns a command. The threads
 * take turns and each command runs alone, so a region's time is the sum of its commands'. */
#include "fixture.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

enum { SEEDS = 40, STEPS = 150, STREAMS = 3, REGIONS = 64, DEEPEST = 5, NOBODY = -1 };
enum { THREADS = 4, WITH_REGIONS = 3 }; /* the last only launches */
enum { HOST_REGION, BUSY_REGION, LAUNCHED_REGION, KINDS };
#define KERNEL_NS (10 * US)

typedef struct region {
    gputime_timer *timer;
    int kind, thread, stream;
    bool pushed, open;
    uint64_t around; /* the pushed regions that it is beneath */
    unsigned kernels, foreign[STREAMS];
    bool is_on[STREAMS];
} region;

/* Sets of regions and of threads are bits. */
typedef struct frame {
    int region; /* NOBODY for an enter */
    uint64_t beneath;
    unsigned works_for;
    int first; /* of those threads, or NOBODY */
} frame;

typedef struct worker {
    pthread_t thread;
    sem_t turn;
    void (*task)(int thread);
    frame frames[DEEPEST + 1];
    int depth, started; /* `started` is a created timer's region, or NOBODY */
    unsigned launched_at[STREAMS];
} worker;

static worker workers[THREADS];
static region regions[REGIONS];
static int region_count;
static unsigned launches;
static CUstream streams[STREAMS];
static CUgraphExec two_kernels;
static unsigned short seed[3];
static sem_t done;
static gputime_parent handed;
static frame handed_frame;

static int below(int limit) {
    return (int)(nrand48(seed) % limit);
}

static frame *innermost(int thread) {
    return &workers[thread].frames[workers[thread].depth];
}

/* ---- The model ---- */

static bool works_for_another(int thread) {
    return innermost(thread)->first != NOBODY && innermost(thread)->first != thread;
}

static bool has_region_open(int thread) {
    return innermost(thread)->beneath || workers[thread].started != NOBODY ||
           works_for_another(thread);
}

static int holder_of(int launcher, int on) {
    if (has_region_open(launcher))
        return launcher;
    int last = NOBODY, only = NOBODY, open = 0;
    for (int thread = 0; thread < THREADS; thread++) {
        if (!has_region_open(thread))
            continue;
        if (workers[thread].launched_at[on] > (last == NOBODY ? 0 : workers[last].launched_at[on]))
            last = thread;
        if (!works_for_another(thread)) {
            only = thread;
            open++;
        }
    }
    return last != NOBODY ? last : open == 1 ? only : NOBODY;
}

static bool is_inside(int thread, int index) {
    const region *outer = &regions[index];
    if (outer->pushed)
        return innermost(thread)->beneath >> index & 1;
    return outer->thread == thread || (innermost(thread)->works_for >> outer->thread & 1);
}

static bool busy_gets(int index, int launcher, int on) {
    bool gets = regions[index].stream == on;
    for (int i = 0; i < region_count; i++)
        gets |= regions[i].open && regions[i].kind == BUSY_REGION && regions[i].stream == on &&
                (regions[i].around >> index & 1) && is_inside(launcher, i);
    return gets;
}

static void model_launch(int launcher, int on, unsigned kernels) {
    workers[launcher].launched_at[on] = ++launches;
    int holder = holder_of(launcher, on);
    for (int i = 0; i < region_count; i++) {
        region *each = &regions[i];
        if (!each->open)
            continue;
        bool owns =
            holder != NOBODY && is_inside(holder, i) &&
            (each->kind != BUSY_REGION || (holder == launcher && busy_gets(i, launcher, on)));
        each->kernels += owns ? kernels : 0;
        each->is_on[on] |= owns;
        each->foreign[on] += !owns && each->thread != launcher;
    }
}

/* ---- What a thread may do, to the library and to the model ---- */

static void launch(int thread) {
    int on = below(STREAMS);
    bool graph = below(4) == 0;
    if (graph)
        CUDA_OK(cuda.cuGraphLaunch(two_kernels, streams[on]));
    else
        cuda_spin(streams[on], KERNEL_NS);
    cuda_finish(streams[on]);
    model_launch(thread, on, graph ? 2 : 1);
}

static gputime_stream add_region(int thread, int kind, bool pushed) {
    region *added = &regions[region_count++];
    *added = (region){.kind = kind, .thread = thread, .stream = below(STREAMS), .open = true};
    added->pushed = pushed;
    added->around = pushed ? innermost(thread)->beneath : 0;
    added->is_on[added->stream] = kind == BUSY_REGION;
    if (kind == BUSY_REGION)
        return gputime_cuda_busy(streams[added->stream]);
    return kind == HOST_REGION ? gputime_host() : gputime_cuda_launched();
}

static void push(int thread) {
    int index = region_count;
    char name[16];
    snprintf(name, sizeof name, "%d", index);
    ASSERT_OK(gputime_push(name, add_region(thread, below(KINDS), true)));
    regions[index].timer = gputime_current();
    frame pushed = *innermost(thread);
    pushed.region = index;
    pushed.beneath |= UINT64_C(1) << index;
    workers[thread].frames[++workers[thread].depth] = pushed;
}

static void pop_or_leave(int thread) {
    int index = workers[thread].frames[workers[thread].depth--].region;
    ASSERT_OK(index == NOBODY ? gputime_leave() : gputime_pop());
    if (index != NOBODY)
        regions[index].open = false;
}

static void start(int thread) {
    region *started = &regions[workers[thread].started = region_count];
    gputime_stream where = add_region(thread, BUSY_REGION + below(2), false);
    started->timer = new_timer();
    ASSERT_OK(gputime_start(started->timer, where));
}

static void stop(int thread) {
    region *stopped = &regions[workers[thread].started];
    ASSERT_OK(gputime_stop(stopped->timer));
    stopped->open = false;
    workers[thread].started = NOBODY;
}

static void hand_over(int thread) {
    handed = gputime_here();
    handed_frame = *innermost(thread);
    handed_frame.region = NOBODY;
    handed_frame.works_for |= 1U << thread;
    if (handed_frame.first == NOBODY)
        handed_frame.first = thread;
}

static void enter(int thread) {
    ASSERT_OK(gputime_enter(handed));
    workers[thread].frames[++workers[thread].depth] = handed_frame;
}

/* ---- Taking turns ---- */

static void *work(void *argument) {
    worker *self = argument;
    cuda_open(0);
    for (sem_post(&done); sem_wait(&self->turn) == 0 && self->task; sem_post(&done))
        self->task((int)(self - workers));
    return NULL;
}

static void on_thread(int thread, void (*task)(int)) {
    workers[thread].task = task;
    sem_post(&workers[thread].turn);
    if (task)
        sem_wait(&done);
}

static void take_a_step(void) {
    int choice = below(12);
    int thread = below(choice < 5 ? THREADS : WITH_REGIONS);
    int giver = below(WITH_REGIONS);
    const worker *chosen = &workers[thread];
    bool has_room = region_count < REGIONS && chosen->depth < DEEPEST;
    if (choice < 5) {
        on_thread(thread, launch);
    } else if (choice < 7 && has_room) {
        on_thread(thread, push);
    } else if (choice < 8 && has_room && innermost(giver)->region != NOBODY) {
        on_thread(giver, hand_over);
        on_thread(thread, enter);
    } else if (choice < 11 && chosen->depth) {
        on_thread(thread, pop_or_leave);
    } else if (chosen->started != NOBODY) {
        on_thread(thread, stop);
    } else if (choice == 11 && has_room) {
        on_thread(thread, start);
    }
}

static void check_region(const region *checked) {
    gputime_stats stats = settled(checked->timer);
    unsigned uncounted = 0;
    for (int on = 0; on < STREAMS; on++)
        uncounted += checked->is_on[on] ? checked->foreign[on] : 0;
    uint64_t each_ns = KERNEL_NS + STANDIN_KERNEL_NS;
    uint64_t kernels = (stats.total_ns + each_ns / 2) / each_ns;
    ck_assert_msg(kernels == checked->kernels && stats.uncounted == uncounted,
                  "region %d has %ju kernels and %ju uncounted; the model has %u and %u",
                  (int)(checked - regions), (uintmax_t)kernels, (uintmax_t)stats.uncounted,
                  checked->kernels, uncounted);
    ASSERT_DROPS(stats, kernels != 0, kernels == 0, GPUTIME_DROP_EMPTY);
}

static void set_up(int number) {
    memcpy(seed, (unsigned short[]){0x330E, (unsigned short)(number * 7919), 11}, sizeof seed);
    for (int on = 0; on < STREAMS; on++)
        streams[on] = cuda_new_stream();
    ASSERT_OK(gputime_start(timer, gputime_cuda_launched())); /* launches are noted from here on */
    ASSERT_OK(gputime_stop(timer));
    cuda_begin_capture(stream);
    cuda_spin(stream, KERNEL_NS);
    cuda_spin(stream, KERNEL_NS);
    two_kernels = cuda_end_and_instantiate(stream);
    sem_init(&done, 0, 0);
    for (worker *each = workers; each < workers + THREADS; each++) {
        *each = (worker){.frames = {{.region = NOBODY, .first = NOBODY}}, .started = NOBODY};
        sem_init(&each->turn, 0, 0);
        ck_assert_int_eq(pthread_create(&each->thread, NULL, work, each), 0);
        sem_wait(&done);
    }
}

START_TEST(ownership_follows_the_model) {
    set_up(_i);
    for (int step = 0; step < STEPS; step++)
        take_a_step();
    for (int thread = 0; thread < THREADS; thread++) {
        while (workers[thread].depth)
            on_thread(thread, pop_or_leave);
        if (workers[thread].started != NOBODY)
            on_thread(thread, stop);
    }
    for (const region *each = regions; each < regions + region_count; each++) {
        if (each->kind != HOST_REGION)
            check_region(each);
        gputime_destroy(each->timer);
    }
    for (int thread = 0; thread < THREADS; thread++) {
        on_thread(thread, NULL);
        pthread_join(workers[thread].thread, NULL);
    }
    CUDA_OK(cuda.cuGraphExecDestroy(two_kernels));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = cuda_suite("Ownership", true, NULL, NULL);
    if (suite)
        add_cuda_test(suite, true, ownership_follows_the_model, SEEDS);
    return suite;
}
