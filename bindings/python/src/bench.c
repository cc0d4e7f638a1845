/* gputime_bench, for _bench.py. Other threads run while it waits for the device. */
#include "module.h"

#include "report/out.h"

#include <gputime/bench.h>

typedef struct job {
    PyObject *function, *set_up;
    bool gives_events;
    PyThreadState *state; /* while the GIL is released; NULL if it is kept */
} job;

static bool add_events(gputime_timer *timer, PyObject *events) {
    if (!PyList_Check(events) && !PyTuple_Check(events)) {
        PyObject *added = gtp_add_event(timer, events);
        Py_XDECREF(added);
        return added != NULL;
    }
    bool added = true;
    for (Py_ssize_t at = 0; added && at < PySequence_Size(events); at++) {
        PyObject *event = PySequence_GetItem(events, at);
        added = event && add_events(timer, event);
        Py_XDECREF(event);
    }
    return added;
}

static int call(job *run, PyObject *function, gputime_timer *takes_events) {
    if (run->state)
        PyEval_RestoreThread(run->state);
    PyObject *result = PyErr_CheckSignals() ? NULL : PyObject_CallNoArgs(function);
    bool done = result && (!takes_events || add_events(takes_events, result));
    Py_XDECREF(result);
    if (run->state)
        run->state = PyEval_SaveThread();
    return !done;
}

static int enqueue(void *user, gputime_timer *timer) {
    job *run = user;
    return call(run, run->function, run->gives_events ? timer : NULL);
}

static int set_up(void *user) {
    job *run = user;
    return call(run, run->set_up, NULL);
}

static PyObject *fields_of(const gputime_bench_result *result) {
#define REAL(field) #field, result->field
    return Py_BuildValue("{sdsdsdsdsdsdsdsKsKsssisIsz}", REAL(median_ns), REAL(ci_low_ns),
                         REAL(ci_high_ns), REAL(bias_ns), REAL(work_per_second), REAL(elapsed_ms),
                         REAL(unexplained_ns), "samples", (unsigned long long)result->samples,
                         "warm_up_samples", (unsigned long long)result->warm_up_samples, "method",
                         result->method, "ended", (int)result->ended, "warnings", result->warnings,
                         "fallback", result->fallback);
}

static PyObject *bench(PyObject *Py_UNUSED(module), PyObject *arguments) {
    job run = {0};
    const char *name;
    PyObject *given;
    PyObject *measure;
    long long counts[2];
    int cold;
    int cupti;
    gputime_stream stream;
    gputime_bench_options options = GPUTIME_BENCH_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "sOOOOppdddLLdz:bench", &name, &run.function, &run.set_up,
                          &given, &measure, &cold, &cupti, &options.precision, &options.budget_ms,
                          &options.timeout_ms, &counts[0], &counts[1], &options.work,
                          &options.work_unit) ||
        !gtp_resolve(given, measure, &stream))
        return NULL;
    if (counts[0] < 0 || counts[1] < 0)
        return gtp_raise(GPUTIME_ERROR_ARGUMENT, "a number of samples cannot be negative");
    options.min_samples = (uint64_t)counts[0];
    options.max_samples = (uint64_t)counts[1];
    options.flags = (cold ? GPUTIME_BENCH_COLD_CACHE : 0U) | (cupti ? 0U : GPUTIME_BENCH_NO_CUPTI);
    options.set_up = run.set_up == Py_None ? NULL : set_up;
    run.gives_events = stream.backend == GPUTIME_BACKEND_OPENCL_BUSY;

    gputime_bench_result result = GPUTIME_BENCH_RESULT_INIT;
    /* On the host, taking the GIL would be part of each sample. */
    run.state = stream.backend == GPUTIME_BACKEND_HOST ? NULL : PyEval_SaveThread();
    gputime_status status = gputime_bench(name, stream, enqueue, &run, &options, &result);
    if (run.state)
        PyEval_RestoreThread(run.state);
    if (PyErr_Occurred())
        return NULL;
    return status == GPUTIME_OK ? fields_of(&result) : gtp_raise(status, gputime_last_error());
}

static PyObject *format_time(PyObject *Py_UNUSED(module), PyObject *arguments) {
    char cell[GTI_CELL_SIZE];
    double ns;
    return PyArg_ParseTuple(arguments, "d", &ns) ? gtp_decode(gtp_private->format_time(cell, ns))
                                                 : NULL;
}

static PyObject *format_rate(PyObject *Py_UNUSED(module), PyObject *arguments) {
    char cell[GTI_CELL_SIZE];
    double per_second;
    const char *unit;
    return PyArg_ParseTuple(arguments, "ds", &per_second, &unit)
               ? gtp_decode(gtp_private->format_rate(cell, per_second, unit))
               : NULL;
}

bool gtp_add_bench(PyObject *module) {
    static PyMethodDef functions[] = {{"bench", bench, METH_VARARGS, NULL},
                                      {"format_time", format_time, METH_VARARGS, NULL},
                                      {"format_rate", format_rate, METH_VARARGS, NULL},
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
