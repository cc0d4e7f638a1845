/* From Python's streams to the library's. _streams.py knows the frameworks; this file only spares
 * the common cases a call of it. */
#include "module.h"

#include <gputime/opencl.h>

static PyObject *modules;
static PyObject *host, *resolver, *finder;

bool gtp_has_new_modules(Py_ssize_t *seen) {
    Py_ssize_t before = *seen;
    *seen = PyDict_Size(modules);
    return *seen != before;
}

PyObject *gtp_imported(const char *name) {
    PyObject *module = PyDict_GetItemString(modules, name);
    return module == Py_None ? NULL : module;
}

static bool has_framework(void) {
    static Py_ssize_t seen;
    static bool found;
    if (!found && gtp_has_new_modules(&seen))
        found = gtp_imported("torch") || gtp_imported("cupy");
    return found;
}

static bool take_handle(PyObject *number, void **handle) {
    *handle = PyLong_AsVoidPtr(number);
    return *handle || !PyErr_Occurred();
}

static bool find_current(gputime_stream *stream) {
    PyObject *found = PyObject_CallNoArgs(finder);
    bool done = found && (found == Py_None || take_handle(found, &stream->handle));
    if (found != Py_None)
        stream->backend = GPUTIME_BACKEND_CUDA_SPAN;
    Py_XDECREF(found);
    return done;
}

bool gtp_resolve(PyObject *given, PyObject *measure, gputime_stream *stream) {
    *stream = gputime_host();
    given = given ? given : Py_None;
    measure = measure ? measure : Py_None;
    if (measure == Py_None && given == host)
        return true;
    if (measure == Py_None && given == Py_None)
        return !has_framework() || find_current(stream);
    PyObject *pair = PyObject_CallFunctionObjArgs(resolver, given, measure, NULL);
    PyObject *handle;
    bool done = pair && PyArg_ParseTuple(pair, "IO", &stream->backend, &handle) &&
                take_handle(handle, &stream->handle);
    Py_XDECREF(pair);
    return done;
}

PyObject *gtp_add_event(gputime_timer *timer, PyObject *event) {
    PyObject *number = gtp_call("gputime._streams", "event_handle", "(O)", event);
    void *handle;
    bool found = number && take_handle(number, &handle);
    Py_XDECREF(number);
    if (!found)
        return NULL;
    gputime_status status = timer ? gputime_add_event(timer, handle) : GPUTIME_OK;
    return gtp_check(status < 0 && gputime_last_error_details()->drop ? GPUTIME_OK : status);
}

static void keep(PyObject **slot, PyObject *value) {
    PyObject *old = *slot;
    *slot = Py_NewRef(value);
    Py_XDECREF(old);
}

static PyObject *set_streams(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *given[3];
    if (!PyArg_ParseTuple(arguments, "OOO", &given[0], &given[1], &given[2]))
        return NULL;
    keep(&host, given[0]);
    keep(&resolver, given[1]);
    keep(&finder, given[2]);
    return Py_NewRef(Py_None);
}

bool gtp_add_streams(PyObject *module) {
    static PyMethodDef functions[] = {{"set_streams", set_streams, METH_VARARGS, NULL}, {0}};
    modules = Py_NewRef(PyImport_GetModuleDict());
    return PyModule_AddFunctions(module, functions) == 0;
}
