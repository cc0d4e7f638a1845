/* Usage: monitor_service STEPS MICROSECONDS [NAME...]
 * Times steps that long, and drops a region of each name. It ends when its input does. */
#include <gputime/gputime.h>

#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    for (long steps = strtol(argv[1], NULL, 10); steps > 0; steps--) {
        GPUTIME_SCOPE("step", gputime_host());
        GPUTIME_SCOPE("decode", gputime_host());
        GPUTIME_WORK(1, "tokens");
        usleep((useconds_t)strtol(argv[2], NULL, 10));
    }
    for (int i = 3; i < argc; i++) {
        GPUTIME_SCOPE("leaky", gputime_host());
        gputime_push(argv[i], gputime_host());
    }
    while (getchar() != EOF)
        ;
    return 0;
}
