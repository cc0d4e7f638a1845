/* Whether two sets of samples differ, and by how much. */
#ifndef GTI_CHANGE_H
#define GTI_CHANGE_H

#include "stats/tally.h"

/* With fewer samples on either side, not even a complete separation would be beyond chance. */
enum { GTI_FEWEST_SAMPLES = 8 };

typedef enum gti_verdict { GTI_TOO_NOISY, GTI_SAME, GTI_FASTER, GTI_SLOWER } gti_verdict;

/* Changes are fractions: 0.1 is 10% more time. */
typedef struct gti_change {
    gti_verdict verdict;
    double estimate;  /* NaN if a side has no sample */
    double low, high; /* each bound holds with 99.9% confidence; NaN with too few samples */
    bool of_mean;     /* the figures are the mean's, which moved where the typical call did not */
} gti_change;

gti_change gti_judge_change(const gti_tally *before, const gti_tally *after, double threshold);

#endif
