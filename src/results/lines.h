/* How the command's own tables name a row. */
#ifndef GTI_LINES_H
#define GTI_LINES_H

#include "report/report.h"

/* Begins a line with the node's name and a cell for the row's backend. The cell also names the
 * device where another row of the node would look the same. */
void gti_begin_row(gti_table *, const gti_node *, const gti_row *);

#endif
