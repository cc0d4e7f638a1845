/* The pool's first use, at which the environment is read. */
#ifndef GTI_START_H
#define GTI_START_H

/* Opens the pool unless it is open. Any thread, with no lock held. */
void gti_start(void);

#endif
