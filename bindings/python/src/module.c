/* The module, and the pool's switches. */
#include "module.h"

#include <stdarg.h>

const gti_binding *gtp_private;

PyObject *gtp_call(const char *module, const char *function, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *imported = arguments ? PyImport_ImportModule(module) : NULL;
    PyObject *callable = imported ? PyObject_GetAttrString(imported, function) : NULL;
    PyObject *result = callable ? PyObject_CallObject(callable, arguments) : NULL;
    Py_XDECREF(callable);
    Py_XDECREF(imported);
    Py_XDECREF(arguments);
    return result;
}

PyTypeObject *gtp_add_type(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

void gtp_free(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

const char *gtp_text(PyObject *object, const char *what) {
    if (!PyUnicode_CheckExact(object) && !PyUnicode_Check(object)) {
        PyErr_Format(PyExc_TypeError, "%s must be a str, not %R", what, object);
        return NULL;
    }
    Py_ssize_t length;
    const char *text = PyUnicode_AsUTF8AndSize(object, &length);
    if (text && strlen(text) != (size_t)length) {
        gtp_raise(GPUTIME_ERROR_ARGUMENT, "names and units cannot hold a NUL");
        return NULL;
    }
    return text;
}

static PyObject *set_enabled(PyObject *Py_UNUSED(module), PyObject *enabled) {
    int on = PyObject_IsTrue(enabled);
    if (on < 0)
        return NULL;
    gputime_set_enabled(on);
    return Py_NewRef(Py_None);
}

static PyObject *set_sampling(PyObject *Py_UNUSED(module), PyObject *number) {
    long long one_in = PyLong_AsLongLong(number);
    if (PyErr_Occurred())
        return NULL;
    if (one_in < 1 || one_in > UINT32_MAX) {
        gtp_raise(GPUTIME_ERROR_ARGUMENT, "one_in must be from 1, for every region, to 4294967295");
        return NULL;
    }
    return gtp_check(gputime_set_sampling((uint32_t)one_in));
}

static PyObject *is_enabled(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyBool_FromLong(gputime_is_enabled());
}

static PyObject *reset(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return gtp_check(gputime_reset_all());
}

static PyObject *last_error(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return gtp_decode(gputime_last_error());
}

static PyObject *wait_all(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"timeout_ms", NULL};
    PyObject *timeout_ms = Py_None;
    return PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:wait", names, &timeout_ms)
               ? gtp_wait(NULL, timeout_ms)
               : NULL;
}

static PyMethodDef functions[] = {
    {"set_enabled", set_enabled, METH_O,
     "set_enabled(enabled, /)\n--\n\nSwitches regions on or off. A Timer always measures."},
    {"set_sampling", set_sampling, METH_O,
     "set_sampling(one_in, /)\n--\n\nMeasures one step in so many, and counts the others."},
    {"is_enabled", is_enabled, METH_NOARGS, "is_enabled()\n--\n\nWhether regions are on."},
    {"reset", reset, METH_NOARGS, "reset()\n--\n\nDiscards what regions have measured."},
    {"last_error", last_error, METH_NOARGS,
     "last_error()\n--\n\nThe library's last message on this thread, such as why a region was "
     "dropped."},
    {"wait", GTP_METHOD(wait_all), METH_VARARGS | METH_KEYWORDS,
     "wait(timeout_ms=None)\n--\n\nWaits for the regions closed so far. False if the time ran "
     "out."},
    {0}};

PyMODINIT_FUNC PyInit__core(void);
PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gputime._core", .m_size = -1,
                                     .m_methods = functions};
    gtp_private = gti_bind(GPUTIME_VERSION_MAJOR, GPUTIME_VERSION_MINOR, GPUTIME_VERSION_PATCH);
    if (!gtp_private)
        return PyErr_Format(PyExc_ImportError,
                            "this process has loaded libgputime %s, which is not this package's "
                            "own: import gputime first, and check LD_LIBRARY_PATH",
                            gputime_version());
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "version", gputime_version()) == 0 &&
        gtp_add_streams(module) && gtp_add_region(module) && gtp_add_timer(module) &&
        gtp_add_reports(module) && gtp_add_bench(module))
        return module;
    Py_XDECREF(module);
    return NULL;
}
