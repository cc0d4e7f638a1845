/* gputime.region, and the object that it gives. */
#include "openings.h"

#include <math.h>

enum { NAME, STREAM, MEASURE, WORK, UNIT, PARENT, PARAMETERS };
enum { POSITIONAL = 2, MOST_UNIT_BYTES = 31 };
static const char *const parameters[] = {"name", "stream", "measure", "work", "unit", "parent"};

typedef struct region {
    PyObject base;
    PyObject *given[PARAMETERS]; /* NULL for the default */
    const char *name, *unit;
    double work;
    uint64_t parent;
    gtp_opening *open;
} region;

static PyTypeObject *region_type;

static bool take_keywords(PyObject **given, PyObject *const *values, PyObject *keywords) {
    for (Py_ssize_t at = 0; at < PyTuple_Size(keywords); at++) {
        PyObject *keyword = PyTuple_GetItem(keywords, at);
        size_t index = 0;
        while (index < PARAMETERS && PyUnicode_CompareWithASCIIString(keyword, parameters[index]))
            index++;
        if (index == PARAMETERS || given[index]) {
            PyErr_Format(PyExc_TypeError, "region() got an unknown or repeated argument %R",
                         keyword);
            return false;
        }
        given[index] = values[at] == Py_None ? NULL : Py_NewRef(values[at]);
    }
    return true;
}

static bool take_work(region *self) {
    if (self->given[WORK] && self->given[UNIT]) {
        self->work = PyFloat_AsDouble(self->given[WORK]);
        if (PyErr_Occurred() || !(self->unit = gtp_text(self->given[UNIT], "a unit")))
            return false;
        if (self->work >= 0 && isfinite(self->work) && *self->unit &&
            strlen(self->unit) <= MOST_UNIT_BYTES)
            return true;
    }
    gtp_raise(GPUTIME_ERROR_ARGUMENT, "work and unit go together: an amount that is finite and not "
                                      "negative, and 1 to 31 bytes of text");
    return false;
}

static bool take_arguments(region *self) {
    self->name = gtp_text(self->given[NAME] ? self->given[NAME] : Py_None, "a region's name");
    if (!self->name || ((self->given[WORK] || self->given[UNIT]) && !take_work(self)))
        return false;
    if (!self->given[PARENT])
        return true;
    self->parent = PyLong_AsUnsignedLongLong(self->given[PARENT]);
    if (!PyErr_Occurred())
        return true;
    PyErr_SetString(PyExc_TypeError, "a parent is what gputime.here() gives");
    return false;
}

static PyObject *new_region(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t count,
                            PyObject *keywords) {
    if (count > POSITIONAL)
        return PyErr_Format(PyExc_TypeError, "region() takes only name and stream by position");
    region *self = PyObject_New(region, region_type);
    if (!self)
        return NULL;
    *self = (region){.base = self->base};
    for (Py_ssize_t at = 0; at < count; at++)
        self->given[at] = Py_NewRef(values[at]);
    if ((!keywords || take_keywords(self->given, values + count, keywords)) && take_arguments(self))
        return (PyObject *)self;
    Py_DECREF(self);
    return NULL;
}

static void free_region(region *self) {
    if (self->open)
        gtp_abandon(&self->open);
    for (size_t index = 0; index < PARAMETERS; index++)
        Py_XDECREF(self->given[index]);
    PyObject_Free(self);
    Py_DECREF(region_type);
}

static PyObject *enter(region *self, PyObject *Py_UNUSED(none)) {
    gputime_stream stream;
    return gtp_resolve(self->given[STREAM], self->given[MEASURE], &stream) &&
                   gtp_open(&self->open, self->name, stream, self->parent)
               ? Py_NewRef((PyObject *)self)
               : NULL;
}

static PyObject *leave(region *self, PyObject *const *Py_UNUSED(error),
                       Py_ssize_t Py_UNUSED(count)) {
    return gtp_close(&self->open, self->work, self->unit, false) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *drop(region *self, PyObject *Py_UNUSED(none)) {
    return gtp_close(&self->open, 0, NULL, true) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *add_event(region *self, PyObject *event) {
    return self->open ? gtp_add_event(gtp_private->current(), event)
                      : gtp_raise(GPUTIME_ERROR_STATE, "add_event needs a region that is open");
}

static PyObject *decorate(region *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"", NULL};
    PyObject *function;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:region", names, &function))
        return NULL;
    PyObject *given[PARAMETERS];
    for (size_t index = 0; index < PARAMETERS; index++)
        given[index] = self->given[index] ? self->given[index] : Py_None;
    return gtp_call("gputime._decorators", "decorate", "(OOOOOOO)", function, given[NAME],
                    given[STREAM], given[MEASURE], given[WORK], given[UNIT], given[PARENT]);
}

static PyObject *describe(region *self) {
    return PyUnicode_FromFormat("gputime.region(%R)", self->given[NAME]);
}

static PyObject *here(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyLong_FromUnsignedLongLong(gputime_here().id);
}

static PyObject *follow_thread(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    enum { READ_ONLY = 0x100 }; /* PyBUF_READ, which the headers of 3.10 hide */
    const uint64_t *place = gtp_follow_thread();
    return place ? PyMemoryView_FromMemory((char *)place, sizeof *place, READ_ONLY)
                 : PyErr_NoMemory();
}

bool gtp_add_region(PyObject *module) {
    static PyMethodDef methods[] = {
        {"__enter__", GTP_METHOD(enter), METH_NOARGS, NULL},
        {"__exit__", GTP_METHOD(leave), METH_FASTCALL, NULL},
        {"_drop", GTP_METHOD(drop), METH_NOARGS, NULL},
        {"add_event", GTP_METHOD(add_event), METH_O,
         "add_event($self, event, /)\n--\n\nCounts a PyOpenCL event in the innermost busy region."},
        {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, free_region},
                                  {Py_tp_methods, methods},
                                  {Py_tp_call, decorate},
                                  {Py_tp_repr, describe},
                                  {Py_tp_doc, "A with block or a decorator, from region()."},
                                  {0}};
    static PyType_Spec spec = {.name = "gputime.Region",
                               .basicsize = sizeof(region),
                               .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
                               .slots = slots};
    static PyMethodDef functions[] = {
        {"region", GTP_METHOD(new_region), METH_FASTCALL | METH_KEYWORDS,
         "region(name, stream=None, *, measure=None, work=None, unit=None, parent=None)\n--\n\n"
         "Times a with block, or each call of a function that it decorates. It never waits.\n\n"
         "By default it is a span on PyTorch's or CuPy's current stream, or else on the host.\n"
         "measure may be 'span', 'busy' or 'launched'. work and unit give a rate."},
        {"here", here, METH_NOARGS,
         "here()\n--\n\nThis thread's innermost region, as a parent for those of other threads."},
        {"follow_thread", follow_thread, METH_NOARGS, NULL},
        {0}};
    return (region_type = gtp_add_type(module, &spec)) &&
           PyModule_AddFunctions(module, functions) == 0;
}
