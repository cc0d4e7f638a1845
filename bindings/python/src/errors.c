/* From the library's failures to exceptions. */
#include "module.h"

PyObject *gtp_decode(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *gtp_raise(gputime_status status, const char *message) {
    PyObject *error = gtp_call("gputime._errors", "error_of", "(iN)", status, gtp_decode(message));
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

PyObject *gtp_raise_last(void) {
    const gputime_error *error = gputime_last_error_details();
    return gtp_raise(error->status, error->message);
}

PyObject *gtp_check(gputime_status status) {
    return status < 0 ? gtp_raise(status, gputime_last_error()) : Py_NewRef(Py_None);
}
