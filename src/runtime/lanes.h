/* A trace viewer draws the slices of one track only if they nest. A lane remembers, in bounded
 * memory, what a track holds, and says whether a slice can join it. Slices may come in any order.
 */
#ifndef GTI_LANES_H
#define GTI_LANES_H

#include "core/tree.h"

typedef struct gti_extent {
    uint64_t start_ns, end_ns;
    uint64_t lineage; /* 0 for old slices lumped together */
} gti_extent;

/* Tells an extent's kin after a reset has freed its path: 16 bits for itself, lowest, and for each
 * of its three nearest ancestors. A command passes its region's node. */
uint64_t gti_lineage(const gti_node *, bool is_command);

/* Empty when zeroed. */
typedef struct gti_lane {
    struct gti_level *levels; /* by depth, from 1 */
    uint32_t depth;
} gti_lane;

typedef enum gti_fit { GTI_CLASHES, GTI_FITS, GTI_NESTS /* with its own kin */ } gti_fit;

/* `depth` is that of the extent's node, or one more for a command. */
gti_fit gti_lane_fit(gti_lane *, const gti_extent *, uint32_t depth);

/* Adds an extent that fits, remembering about `memory` at each depth. False if memory ran out. */
bool gti_lane_add(gti_lane *, const gti_extent *, uint32_t depth, uint32_t memory);

void gti_lane_free(gti_lane *);

#endif
