/* Maps a device's clock to the host's, for a timeline.
 *
 * The two drift apart by some 20 us a second, so they are compared again and again. Times between
 * comparisons are interpolated, and later ones follow the drift. The mapping never runs backwards
 * and keeps the answers that it has given, so slices that nest on the device nest in the trace,
 * whenever each is placed. Only a device clock that is set by over a second makes it start
 * afresh. */
#ifndef GTI_CLOCK_MAP_H
#define GTI_CLOCK_MAP_H

#include <stdbool.h>
#include <stdint.h>

enum {
    GTI_CLOCK_LINES = 256,
    GTI_CLOCK_SHARP_NS = 20000 /* a vaguer comparison only bounds the mapping */
};

/* It holds from its own point to the next line's. */
typedef struct gti_clock_line {
    int64_t device_ns, host_ns;
    double drift; /* what the host gains in a nanosecond */
} gti_clock_line;

/* Ready when zeroed. */
typedef struct gti_clock_map {
    unsigned count;
    bool has_origin;
    gti_clock_line origin; /* from which the drift is measured */
    gti_clock_line latest; /* the last comparison, and the drift as it is known */
    int64_t frontier_ns;   /* answers up to this device time are kept */
    gti_clock_line lines[GTI_CLOCK_LINES];
} gti_clock_map;

/* Learns that the device read `device_ns` between two host times, which may be equal. */
void gti_clock_learn(gti_clock_map *, int64_t device_ns, uint64_t before_ns, uint64_t after_ns);

/* The host's time; 0, and only then, if nothing has been learnt. */
uint64_t gti_clock_place(gti_clock_map *, int64_t device_ns);

#endif
