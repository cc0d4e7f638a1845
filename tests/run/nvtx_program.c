/* Does what each line of its input says, with NVIDIA's own NVTX headers. For each it prints the
 * result and the clock before and after. Built WITH_GPUTIME it also has regions of its own. */
#include <nvtx3/nvToolsExt.h>

#ifdef ON_CUDA
#include "support/cuda_device.h"
#else
#include "support/opencl_device.h"
#endif
#ifdef WITH_GPUTIME
#include <gputime/gputime.h>
#endif

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MOST_THREADS = 8, MOST_IDS = 1024, LINE_SIZE = 4096 };

#define IS(word) (strcmp(verb, word) == 0)

#ifdef ON_CUDA
#define is_available cuda_available

static void run_kernel(void) {
    static CUstream stream;
    static CUcontext context;
    if (!stream) {
        cuda_open(0);
        CUDA_OK(cuda.cuCtxGetCurrent(&context));
        stream = cuda_new_stream();
        return; /* opening launches one */
    }
    CUDA_OK(cuda.cuCtxSetCurrent(context));
    cuda_spin(stream, 2000);
    cuda_finish(stream);
}
#else
#define is_available opencl_available

static opencl_device device;

static void run_kernel(void) {
    if (!device.queue) {
        device = opencl_open();
        return; /* opening launches one */
    }
    opencl_spin(&device, device.queue, 1, NULL);
    CL_OK(clFinish(device.queue));
}
#endif

static nvtxRangeId_t ids[MOST_IDS];
static long started;

static long keep(nvtxRangeId_t id) {
    ids[started++ % MOST_IDS] = id;
    return (long)id;
}

/* A backslash and hexadecimal digits up to a semicolon give any character. */
static const wchar_t *widen(const char *text) {
    static wchar_t wide[LINE_SIZE];
    wchar_t *to = wide;
    for (; *text; text++)
        *to++ = *text == '\\' ? (wchar_t)strtol(text + 1, (char **)&text, 16) : *text;
    *to = L'\0';
    return wide;
}

/* The text is "DOMAIN KIND MESSAGE", with "-" for the default domain. */
static nvtxDomainHandle_t describe(char *text, nvtxEventAttributes_t *event) {
    const char *name = strsep(&text, " ");
    const char *verb = text ? strsep(&text, " ") : "";
    nvtxDomainHandle_t domain = NULL;
    if (*name != '-')
        domain = *name == 'W' ? nvtxDomainCreateW(widen(name + 1)) : nvtxDomainCreateA(name);
    *event = (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                     .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                     .color = ~0U,
                                     .payload.llValue = -1};
    if (IS("ascii")) {
        event->messageType = NVTX_MESSAGE_TYPE_ASCII;
        event->message.ascii = text;
    } else if (IS("wide")) {
        event->messageType = NVTX_MESSAGE_TYPE_UNICODE;
        event->message.unicode = widen(text);
    } else if (IS("registered") || IS("registered-wide")) {
        event->messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        event->message.registered = IS("registered")
                                        ? nvtxDomainRegisterStringA(domain, text)
                                        : nvtxDomainRegisterStringW(domain, widen(text));
    }
    return domain;
}

static long call_with_event(const char *verb, char *text) {
    nvtxEventAttributes_t event;
    nvtxDomainHandle_t domain = describe(text, &event);
    if (IS("push-ex"))
        return nvtxRangePushEx(&event);
    if (IS("start-ex"))
        return keep(nvtxRangeStartEx(&event));
    if (IS("push-in"))
        return nvtxDomainRangePushEx(domain, &event);
    if (IS("start-in"))
        return keep(nvtxDomainRangeStartEx(domain, &event));
    if (IS("pop-in"))
        return nvtxDomainRangePop(domain);
    if (!IS("end-last-in"))
        abort();
    nvtxDomainRangeEnd(domain, ids[(started - 1) % MOST_IDS]);
    return 0;
}

enum { RACERS = 3, LAPS = 2000 };

/* Each ends the range that any of them started last. */
static void *run_laps(void *unused) {
    static _Atomic nvtxRangeId_t last;
    for (int lap = 0; lap < LAPS; lap++) {
        nvtxRangeId_t task = nvtxRangeStartA("task");
        nvtxRangePushA("work");
        nvtxRangeEnd(atomic_exchange(&last, task));
        nvtxRangePop();
    }
    nvtxRangeEnd(atomic_exchange(&last, 0));
    return unused;
}

static long race(void) {
    pthread_t racers[RACERS];
    nvtxInitialize(NULL); /* NVTX's own first call races with others */
    for (int i = 0; i < RACERS; i++)
        pthread_create(&racers[i], NULL, run_laps, NULL);
    for (int i = 0; i < RACERS; i++)
        pthread_join(racers[i], NULL);
    return (long)RACERS * LAPS;
}

static long call(const char *verb, char *text) {
    if (IS("push"))
        return nvtxRangePushA(text);
    if (IS("push-wide"))
        return nvtxRangePushW(widen(text));
    if (IS("pop"))
        return nvtxRangePop();
    if (IS("start"))
        return keep(nvtxRangeStartA(text));
    if (IS("start-wide"))
        return keep(nvtxRangeStartW(widen(text)));
    if (IS("race"))
        return race();
#ifdef WITH_GPUTIME
    if (IS("own-push"))
        return gputime_push(text, gputime_host());
    if (IS("own-pop"))
        return gputime_pop();
    if (IS("own-work"))
        return gputime_add_work(gputime_current(), 5, text);
    if (IS("own-enter"))
        return gputime_enter(gputime_here());
    if (IS("own-leave"))
        return gputime_leave();
    if (IS("collect"))
        return gputime_save_report("/dev/null");
    if (IS("transfer"))
        return clEnqueueWriteBuffer(device.queue, device.buffer, CL_TRUE, 0, 1, text, 0, NULL,
                                    NULL);
#endif
    if (IS("end")) /* counted from 0, in the order of the starts */
        nvtxRangeEnd(ids[strtol(text, NULL, 10) % MOST_IDS]);
    else if (IS("kernel"))
        run_kernel();
    else if (IS("sleep"))
        usleep(1000 * strtoul(text, NULL, 10));
    else
        return call_with_event(verb, text);
    return 0;
}

/* "on NAME" hands the input to that thread, and "quit" ends one and hands it back to the first. */
typedef struct reader {
    char name[16];
    sem_t turn;
    pthread_t thread;
} reader;

static reader readers[MOST_THREADS] = {{.name = "main"}};
static reader *quitter;

static void *follow_input(void *self);

static void hand_over(reader *from, const char *name) {
    reader *to = readers;
    while (*to->name && strcmp(to->name, name) != 0)
        to++;
    if (*to->name) {
        sem_post(&to->turn);
    } else {
        (void)snprintf(to->name, sizeof to->name, "%s", name);
        pthread_create(&to->thread, NULL, follow_input, to);
    }
    sem_wait(&from->turn);
    if (quitter)
        pthread_join(quitter->thread, NULL);
    quitter = NULL;
}

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *follow_input(void *self) {
    char line[LINE_SIZE];
    pthread_setname_np(pthread_self(), ((reader *)self)->name);
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        char *text = line + strcspn(line, " ");
        const char *verb = line;
        if (*text)
            *text++ = '\0';
        long before = now_ns();
        long result = IS("on") || IS("quit") ? 0 : call(verb, text);
        printf("%ld %ld %ld\n", result, before, now_ns());
        if (IS("on"))
            hand_over(self, text);
        if (IS("quit")) {
            quitter = self;
            sem_post(&readers->turn);
            return NULL;
        }
    }
    exit(0);
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "available") == 0)
        return is_available() ? 0 : 77;
    for (int i = 0; i < MOST_THREADS; i++)
        sem_init(&readers[i].turn, 0, 0);
    run_kernel();
    follow_input(readers);
}
