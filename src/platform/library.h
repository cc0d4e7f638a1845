/* Loading libraries. Each call takes the loader's lock, under which a plug-in's constructor may be
 * calling this library: make it with no lock held. */
#ifndef GTI_LIBRARY_H
#define GTI_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

/* Keeps this code mapped for good, even as a static copy inside a plug-in. */
void gti_pin_library(void);

/* The first of a NULL-ended list of libraries that is already loaded, else the first that loads.
 * On failure it returns NULL, with the loader's reason for the first name. */
void *gti_open_library(const char *const *names, char *reason, size_t reason_size);

/* Stores a function's address in the function pointer at `slot`; false if there is none. */
bool gti_find_function(void *library, const char *name, void *slot);

/* The C++ runtime's __cxa_demangle, loaded if need be; NULL if there is no such runtime, or this
 * thread's stack is too small for it. */
typedef char *(*gti_demangler)(const char *name, char *buffer, size_t *size, int *status);
gti_demangler gti_find_demangler(void);

/* The same only if the program has loaded it, for any thread; each must ask the second. */
gti_demangler gti_loaded_demangler(void);
bool gti_has_stack_to_demangle(void);

bool gti_is_mangled(const char *name);

/* NULL unless it is a C++ name and there is a demangler. Free it. It loads nothing. */
char *gti_demangle(gti_demangler, const char *name);

#endif
