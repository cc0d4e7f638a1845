/* Keeps a driver that hangs, crashes or exits from taking the command with it. */
#include "cli/doctor/exam.h"
#include "platform/clock.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void be_child(gti_exam *exam) {
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    (void)dup2(STDERR_FILENO, STDOUT_FILENO); /* drivers print */
    gti_examine(exam);
    _exit(0); /* and hang in their exit handlers */
}

static bool ends_within(pid_t child, double seconds, int *status) {
    uint64_t began = gti_now();
    while (waitpid(child, status, WNOHANG) != child) {
        if ((double)(gti_now() - began) > seconds * 1e9)
            return false;
        (void)usleep(2000);
    }
    return true;
}

bool gti_examine_apart(gti_exam *exam, double timeout_seconds) {
    gti_exam *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return false;
    *shared = *exam;
    shared->step = "starting";
    (void)signal(SIGCHLD, SIG_DFL); /* if our parent ignored it, no child could be waited for */
    (void)fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        be_child(shared);
    int error = errno;

    int status = 0;
    bool ended = child < 0 || ends_within(child, timeout_seconds, &status);
    if (!ended) {
        (void)kill(child, SIGKILL);
        (void)ends_within(child, 1, &status); /* one that is stuck in the kernel never does */
    }
    *exam = *shared;
    (void)munmap(shared, sizeof *shared);
    errno = error;
    if (child < 0 || !exam->step)
        return child > 0;

    exam->health = GTI_BROKEN;
    if (!ended)
        (void)snprintf(exam->reason, sizeof exam->reason, "no answer in %g s while %s",
                       timeout_seconds, exam->step);
    else if (WIFSIGNALED(status))
        (void)snprintf(exam->reason, sizeof exam->reason, "a crash (%s) while %s",
                       strsignal(WTERMSIG(status)), exam->step);
    else
        (void)snprintf(exam->reason, sizeof exam->reason, "the driver exited with %d while %s",
                       WEXITSTATUS(status), exam->step);
    return true;
}
