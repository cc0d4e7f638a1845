/* The pool's first use, at which the environment is read. */
#ifndef GTI_START_H
#define GTI_START_H

#include <stdbool.h>

/* Opens the pool unless it is open. Any thread, with no lock held. */
void gti_start(void);

/* What it calls, once: says whether the pool starts switched on. Other threads wait for it, so it
 * must not push, get or take a snapshot. */
bool gti_on_first_use(void);
void gti_register_exit(void);

#endif
