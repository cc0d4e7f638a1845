/* A created timer, for _timer.py. */
#include "module.h"

typedef struct timer {
    PyObject base;
    gputime_timer *own;
} timer;

static PyObject *new_timer(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    const char *name;
    Py_ssize_t kept;
    if (!PyArg_ParseTuple(arguments, "sn", &name, &kept))
        return NULL;
    timer *self = (timer *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->own = gputime_create(GPUTIME_HOST | GPUTIME_CUDA | GPUTIME_OPENCL);
    if (self->own && gputime_set_name(self->own, name) == GPUTIME_OK &&
        gputime_keep_samples(self->own, (size_t)kept) == GPUTIME_OK)
        return (PyObject *)self;
    Py_DECREF(self);
    return gtp_raise_last();
}

static void free_timer(timer *self) {
    gputime_destroy(self->own);
    gtp_free((PyObject *)self);
}

/* A failure that costs the region is counted, and is no misuse. */
static PyObject *check_use(gputime_status status) {
    return gtp_check(status < 0 && gputime_last_error_details()->drop ? GPUTIME_OK : status);
}

static PyObject *start(timer *self, PyObject *arguments) {
    PyObject *given;
    PyObject *measure;
    gputime_stream stream;
    return PyArg_ParseTuple(arguments, "OO", &given, &measure) &&
                   gtp_resolve(given, measure, &stream)
               ? check_use(gputime_start(self->own, stream))
               : NULL;
}

static PyObject *stop(timer *self, PyObject *Py_UNUSED(none)) {
    return check_use(gputime_stop(self->own));
}

static PyObject *reset(timer *self, PyObject *Py_UNUSED(none)) {
    return gtp_check(gputime_reset(self->own));
}

static PyObject *add_work(timer *self, PyObject *arguments) {
    double amount;
    const char *unit;
    return PyArg_ParseTuple(arguments, "ds", &amount, &unit)
               ? gtp_check(gputime_add_work(self->own, amount, unit))
               : NULL;
}

static PyObject *add_event(timer *self, PyObject *event) {
    return gtp_add_event(self->own, event);
}

static PyObject *wait_for(timer *self, PyObject *timeout_ms) {
    return gtp_wait(self->own, timeout_ms);
}

static PyObject *last_ms(timer *self, PyObject *Py_UNUSED(none)) {
    double ms = gputime_last_ms(self->own);
    return isnan(ms) ? gtp_raise_last() : PyFloat_FromDouble(ms);
}

static PyObject *drops_of(const gputime_stats *stats) {
    PyObject *drops = PyDict_New();
    for (int reason = 1; drops && reason < GPUTIME_DROP_SLOTS; reason++) {
        if (!stats->drops[reason])
            continue;
        PyObject *count = PyLong_FromUnsignedLongLong(stats->drops[reason]);
        if (!count || PyDict_SetItemString(drops, gputime_drop_name((gputime_drop)reason), count))
            Py_CLEAR(drops);
        Py_XDECREF(count);
    }
    return drops;
}

static PyObject *read_stats(timer *self, PyObject *take) {
    gputime_stats stats = GPUTIME_STATS_INIT;
    if ((take == Py_True ? gputime_take_stats : gputime_get_stats)(self->own, &stats) < 0)
        return gtp_raise_last();
#define INTEGER(field) #field, (unsigned long long)stats.field
#define REAL(field) #field, stats.field
    return Py_BuildValue("{sKsKsKsKsKsKsKsKsKsKsKsdsdsdsdsNsN}", INTEGER(count), INTEGER(pending),
                         INTEGER(dropped), INTEGER(uncounted), INTEGER(total_ns), INTEGER(min_ns),
                         INTEGER(max_ns), INTEGER(p50_ns), INTEGER(p90_ns), INTEGER(p99_ns),
                         INTEGER(first_ns), REAL(mean_ns), REAL(stddev_ns), REAL(work),
                         REAL(work_per_second), "work_unit", gtp_decode(stats.work_unit), "drops",
                         drops_of(&stats));
}

static PyObject *read_samples(timer *self, PyObject *most) {
    size_t count = PyLong_AsSize_t(most);
    if (PyErr_Occurred())
        return NULL;
    gputime_sample *samples = calloc(count + 1, sizeof *samples);
    if (!samples)
        return PyErr_NoMemory();
    samples->size = sizeof *samples;
    PyObject *list = gputime_get_samples(self->own, samples, count, &count) < 0
                         ? gtp_raise_last()
                         : PyList_New((Py_ssize_t)count);
    for (size_t at = 0; list && at < count; at++) {
        PyObject *ns = samples[at].status == GPUTIME_OK
                           ? PyLong_FromUnsignedLongLong(samples[at].duration_ns)
                           : Py_NewRef(Py_None);
        if (!ns || PyList_SetItem(list, (Py_ssize_t)at, ns) != 0)
            Py_CLEAR(list);
    }
    free(samples);
    return list;
}

static PyObject *describe(timer *self) {
    char *text = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&text, &length);
    if (!file)
        return PyErr_NoMemory();
    gputime_status status = gputime_print(self->own, file);
    (void)fclose(file);
    PyObject *line = status < 0 ? gtp_raise_last() : gtp_decode(text ? text : "");
    free(text);
    return line;
}

bool gtp_add_timer(PyObject *module) {
    static PyMethodDef methods[] = {{"start", GTP_METHOD(start), METH_VARARGS, NULL},
                                    {"stop", GTP_METHOD(stop), METH_NOARGS, NULL},
                                    {"reset", GTP_METHOD(reset), METH_NOARGS, NULL},
                                    {"add_work", GTP_METHOD(add_work), METH_VARARGS, NULL},
                                    {"add_event", GTP_METHOD(add_event), METH_O, NULL},
                                    {"wait", GTP_METHOD(wait_for), METH_O, NULL},
                                    {"last_ms", GTP_METHOD(last_ms), METH_NOARGS, NULL},
                                    {"stats", GTP_METHOD(read_stats), METH_O, NULL},
                                    {"samples", GTP_METHOD(read_samples), METH_O, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_new, new_timer},
                                  {Py_tp_dealloc, free_timer},
                                  {Py_tp_methods, methods},
                                  {Py_tp_str, describe},
                                  {0}};
    static PyType_Spec spec = {
        .name = "gputime._core.Timer", .basicsize = sizeof(timer), .slots = slots};
    return gtp_add_type(module, &spec) != NULL;
}
