#include "runtime/trace_file.h"

#include "platform/clock.h"
#include "platform/file.h"
#include "platform/thread.h"
#include "report/out.h"
#include "runtime/lanes.h"
#include "runtime/save.h"
#include "runtime/trace_limit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define ENDING "\n]\n"

enum {
    BATCH = 60 * 1024, /* so that few events overflow the buffer */
    FLUSH_EVERY_NS = 100 * 1000 * 1000,
    HELD_FILES = 16, /* more copies of the library must not use up the descriptors */
    MAX_LANES = 32,
    TRACK_SETS = 128,
    TRACK_WAYS = 8,
    /* A thread's slices come in order. A device's come timer by timer, each with its backlog. */
    HOST_MEMORY = 64,
    DEVICE_MEMORY = 32768,
    OWN_IDS = 1 << 24 /* for each copy of the library, above any real thread id */
};

/* A thread, or a stream of a device. Each of its lanes is one track in the viewer. */
typedef struct track {
    const gti_device *device;
    uintptr_t key;
    uint64_t last_used;
    uint32_t number; /* of a stream, from 1 */
    uint32_t lane_count;
    struct lane {
        gti_lane held;
        uint32_t id;
    } * lanes;
} track;

struct gti_trace {
    gti_out out;
    const char *name;
    int descriptor;
    bool lets_go;     /* of its descriptor between writes */
    struct stat file; /* as it was opened */
    bool seekable;
    off_t written, whole; /* `whole` is where the last complete event in the file ends */
    uint64_t zero_ns, flushed_ns;
    uint64_t slices, loose_slices;
    uint64_t limit; /* 0 for none */
    bool stopped;
    uint32_t first_id, next_id, streams;
    char process[32]; /* ,"pid":N,"tid": */
    size_t process_length;
    track tracks[TRACK_SETS][TRACK_WAYS]; /* those long unused are forgotten */
};

static void let_go(gti_trace *trace) {
    if (gti_is_open_on(trace->descriptor, &trace->file) && close(trace->descriptor) != 0 &&
        !trace->out.error)
        trace->out.error = errno;
    trace->descriptor = -1;
}

/* A program that closes every descriptor, as a daemon does, gets our number for a file of its own.
 */
static bool find_file(gti_trace *trace) {
    if (gti_is_open_on(trace->descriptor, &trace->file))
        return true;
    trace->descriptor = trace->seekable ? gti_open(trace->name, O_WRONLY) : -1;
    if (gti_is_open_on(trace->descriptor, &trace->file))
        return true;
    close(trace->descriptor);
    trace->descriptor = -1;
    return false;
}

static int write_bytes(void *target, const char *bytes, size_t length) {
    GTI_DEFER_CANCELLATION;
    gti_trace *trace = target;
    int programs_errno = errno; /* this runs inside the program's calls to pop and stop */
    off_t at = trace->seekable ? trace->written : -1;
    int error = find_file(trace) ? gti_write_all(trace->descriptor, bytes, length, at) : EBADF;
    if (error && trace->whole > 0 && ftruncate(trace->descriptor, trace->whole) == 0)
        gti_write_all(trace->descriptor, ENDING, strlen(ENDING), trace->whole);
    trace->written += (off_t)length;
    if (trace->lets_go)
        let_go(trace);
    errno = programs_errno;
    return error;
}

/* In a file each batch ends the array and the next overwrites that ending, so that what a killed
 * program leaves is whole JSON. */
int gti_trace_flush(gti_trace *trace) {
    bool ends = trace->seekable && trace->out.used > 0;
    if (ends)
        gti_put(&trace->out, ENDING);
    if (trace->out.used > 0 && gti_out_finish(&trace->out) == 0 && ends)
        trace->whole = trace->written -= (off_t)strlen(ENDING);
    trace->flushed_ns = gti_now();
    return trace->out.error;
}

static void put_place(gti_trace *trace, uint32_t id) {
    gti_put_bytes(&trace->out, trace->process, trace->process_length);
    gti_put_integer(&trace->out, id);
}

/* A viewer shows only the name, so that has it all. */
static void put_origin(gti_out *out) {
    char host[GTI_HOST_SIZE];
    gti_origin origin = gti_own_origin(host);
    char rank[GTI_CELL_SIZE] = "";
    if (origin.rank >= 0)
        gti_print(rank, sizeof rank, ", rank %" PRId64, origin.rank);
    char name[256];
    gti_print(name, sizeof name, "%.128s%s%s%s", origin.program, rank, *host ? " on " : "", host);
    gti_put(out, "\"name\":");
    gti_put_json(out, name);
    gti_put(out, ",\"host\":");
    gti_put_json(out, host);
    if (origin.rank >= 0) {
        gti_put(out, ",\"rank\":");
        gti_put_integer(out, (uint64_t)origin.rank);
    }
}

gti_trace *gti_trace_create(int descriptor, const char *file, uint64_t zero_ns, unsigned copy) {
    gti_trace *trace = calloc(1, sizeof *trace);
    if (!trace) {
        close(descriptor);
        return NULL;
    }
    trace->out.write = write_bytes;
    trace->out.target = trace;
    trace->name = file;
    trace->descriptor = descriptor;
    trace->seekable = fstat(descriptor, &trace->file) == 0 && !gti_is_stream(file);
    trace->lets_go = trace->seekable && copy > HELD_FILES;
    trace->zero_ns = zero_ns;
    trace->first_id = (1 + (copy - 1) % 127) * OWN_IDS;
    gti_print(trace->process, sizeof trace->process, ",\"pid\":%d,\"tid\":", (int)getpid());
    trace->process_length = strlen(trace->process);

    gti_put(&trace->out, "[\n{\"name\":\"process_name\",\"ph\":\"M\"");
    put_place(trace, (uint32_t)getpid());
    gti_put(&trace->out, ",\"args\":{");
    put_origin(&trace->out);
    gti_put(&trace->out, ",\"clock_monotonic_at_zero_ns\":");
    gti_put_integer(&trace->out, zero_ns);
    gti_put(&trace->out, "}}");
    return trace;
}

static void clear_track(track *place) {
    for (uint32_t i = 0; i < place->lane_count; i++)
        gti_lane_free(&place->lanes[i].held);
    free(place->lanes);
    *place = (track){0};
}

int gti_trace_close(gti_trace *trace) {
    if (!trace->seekable)
        gti_put(&trace->out, ENDING);
    gti_trace_flush(trace);
    let_go(trace);
    int error = trace->out.error;
    for (size_t set = 0; set < TRACK_SETS; set++)
        for (size_t way = 0; way < TRACK_WAYS; way++)
            clear_track(&trace->tracks[set][way]);
    free(trace);
    return error;
}

static track *find_track(gti_trace *trace, const gti_slice *slice) {
    const gti_device *device = slice->place.device;
    uintptr_t key = device ? slice->place.stream : slice->thread_id;
    track *set = trace->tracks[((key * 0x9e3779b97f4a7c15U) >> 32) % TRACK_SETS];
    track *oldest = set;
    for (track *way = set; way < set + TRACK_WAYS; way++) {
        if (way->key == key && way->device == device && way->last_used)
            return way;
        if (way->last_used < oldest->last_used)
            oldest = way;
    }
    clear_track(oldest);
    *oldest = (track){.device = device, .key = key, .number = device ? ++trace->streams : 0};
    return oldest;
}

static void name_lane(gti_trace *trace, const track *place, const gti_slice *slice) {
    char lane[32] = "";
    if (place->lane_count > 1)
        gti_print(lane, sizeof lane, " (overlap %u)", place->lane_count - 1);
    char name[256];
    const char *api = slice->backend->api->name;
    if (place->device)
        gti_print(name, sizeof name, "%s %s %u%s on #%d %s", api,
                  strcmp(api, "opencl") == 0 ? "queue" : "stream", place->number, lane,
                  place->device->index, place->device->name);
    else
        gti_print(name, sizeof name, "%s%s", *slice->thread_name ? slice->thread_name : "thread",
                  lane);
    gti_put(&trace->out, ",\n{\"name\":\"thread_name\",\"ph\":\"M\"");
    put_place(trace, place->lanes[place->lane_count - 1].id);
    gti_put(&trace->out, ",\"args\":{\"name\":");
    gti_put_json(&trace->out, name);
    gti_put(&trace->out, "}}");
}

static struct lane *add_lane(gti_trace *trace, track *place, const gti_slice *slice) {
    if (place->lane_count == MAX_LANES)
        return NULL;
    struct lane *lanes = realloc(place->lanes, (place->lane_count + 1) * sizeof *lanes);
    if (!lanes)
        return NULL;
    place->lanes = lanes;
    struct lane *lane = &lanes[place->lane_count++];
    bool is_thread = !place->device && lane == lanes;
    *lane = (struct lane){.id = is_thread ? slice->thread_id
                                          : trace->first_id + trace->next_id++ % OWN_IDS};
    name_lane(trace, place, slice);
    return lane;
}

/* The lane that holds the extent's kin, else the first with room for it. NULL if there is none. */
static struct lane *choose_lane(gti_trace *trace, track *place, const gti_slice *slice,
                                const gti_extent *extent, uint32_t depth) {
    struct lane *chosen = NULL;
    for (uint32_t i = 0; i < place->lane_count; i++) {
        gti_fit fit = gti_lane_fit(&place->lanes[i].held, extent, depth);
        if (fit == GTI_NESTS || (fit == GTI_FITS && !chosen))
            chosen = &place->lanes[i];
        if (fit == GTI_NESTS)
            break;
    }
    if (!chosen)
        chosen = add_lane(trace, place, slice);
    uint32_t memory = place->device ? DEVICE_MEMORY : HOST_MEMORY;
    return chosen && gti_lane_add(&chosen->held, extent, depth, memory) ? chosen : NULL;
}

/* Microseconds. Perfetto multiplies by 1,000 as a double and cuts the fraction off, which would
 * lose a nanosecond now and then and undo the nesting: a fourth decimal keeps it from that. */
static void put_time(gti_out *out, uint64_t ns) {
    unsigned part = (unsigned)(ns % 1000);
    const char decimals[] = {'.', (char)('0' + part / 100), (char)('0' + part / 10 % 10),
                             (char)('0' + part % 10), '1'};
    gti_put_integer(out, ns / 1000);
    gti_put_bytes(out, decimals, sizeof decimals);
}

static void open_event(gti_trace *trace, const char *name, const char *category, uint32_t id,
                       uint64_t time_ns) {
    gti_out *out = &trace->out;
    gti_put(out, ",\n{\"name\":");
    gti_put_json(out, name);
    gti_put(out, ",\"cat\":\"");
    gti_put(out, category);
    gti_put(out, "\"");
    put_place(trace, id);
    gti_put(out, ",\"ts\":");
    put_time(out, time_ns - trace->zero_ns);
}

/* A slice that no lane can take is written as a pair of events that the viewer places itself. */
static void put_loose(gti_trace *trace, const char *name, const char *category,
                      const gti_slice *slice, const gti_extent *extent) {
    uint64_t id = (uint64_t)trace->first_id << 16 | ++trace->loose_slices;
    for (int end = 0; end < 2; end++) {
        open_event(trace, name, category, slice->thread_id,
                   end ? extent->end_ns : extent->start_ns);
        gti_put(&trace->out, end ? ",\"ph\":\"e\"" : ",\"ph\":\"b\"");
        gti_put(&trace->out, ",\"id2\":{\"local\":\"");
        gti_put_integer(&trace->out, id);
        gti_put(&trace->out, "\"}}");
    }
}

static void put_region(gti_out *out, const gti_node *region) {
    const char *names[GTI_MAX_DEPTH];
    gti_node_path(region, names);
    for (uint32_t level = 0; level < region->depth; level++) {
        gti_put(out, level ? "," : ",\"region\":[");
        gti_put_json(out, names[level]);
    }
    gti_put(out, "]");
}

/* Goes by the most that an event can take, since a stream takes nothing back. */
static bool has_room(gti_trace *trace, const char *name, const gti_node *region, uint64_t time_ns) {
    enum { MOST_PER_BYTE = 6, MOST_BESIDE_NAMES = 2560 }; /* a new lane's name included */
    uint64_t text = 2 * strlen(name);
    for (; region; region = region->parent)
        text += region->name_length + 1;
    uint64_t size = (uint64_t)trace->written + trace->out.used;
    if (!trace->stopped && trace->limit &&
        size + MOST_PER_BYTE * text + MOST_BESIDE_NAMES + GTI_STOP_ROOM > trace->limit) {
        trace->stopped = true;
        gti_put(&trace->out, ",\n");
        gti_put_trace_stop(&trace->out, trace->limit, (uint64_t)getpid(),
                           (time_ns - trace->zero_ns) / 1000);
        gti_trace_flush(trace);
    }
    return !trace->stopped;
}

uint64_t gti_trace_stopped_at(const gti_trace *trace) {
    return trace->stopped ? trace->limit : 0;
}

static void put_slice(gti_trace *trace, track *place, const gti_slice *slice,
                      const gti_extent *extent, const gti_command *command) {
    gti_out *out = &trace->out;
    const char *name = command ? command->name : slice->node->name;
    const char *category = command ? "command" : slice->backend->name;
    if (!has_room(trace, name, slice->result->region, extent->end_ns))
        return;
    struct lane *lane = choose_lane(trace, place, slice, extent, slice->node->depth + !!command);
    if (lane) {
        open_event(trace, name, category, lane->id, extent->start_ns);
        gti_put(out, ",\"ph\":\"X\",\"dur\":");
        put_time(out, extent->end_ns - extent->start_ns);
        if (place->device && !command) {
            gti_put(out, ",\"args\":{\"measured_ns\":");
            gti_put_integer(out, slice->result->duration_ns);
            if (slice->result->region)
                put_region(out, slice->result->region);
            gti_put(out, "}");
        }
        gti_put(out, "}");
    } else {
        put_loose(trace, name, category, slice, extent);
    }
    if (out->used >= BATCH)
        gti_trace_flush(trace);
}

/* Not before `earliest_ns`, and never empty: a viewer nests empty slices by chance. */
static gti_extent extent_of(uint64_t lineage, uint64_t start_ns, uint64_t end_ns,
                            uint64_t earliest_ns) {
    start_ns = start_ns > earliest_ns ? start_ns : earliest_ns;
    return (gti_extent){start_ns, end_ns > start_ns ? end_ns : start_ns + 1, lineage};
}

void gti_trace_add(gti_trace *trace, const gti_slice *slice, uint64_t limit) {
    const gti_result *result = slice->result;
    if (trace->out.error || trace->stopped || result->end_ns == 0)
        return;
    trace->limit = limit;
    track *place = find_track(trace, slice);
    place->last_used = ++trace->slices;

    /* A busy region starts with its first child, and only times tell a viewer which is the outer.
     * So each level of nesting starts a nanosecond later. */
    uint64_t inset = place->device ? slice->node->depth - 1 : 0;
    gti_extent region = extent_of(gti_lineage(slice->node, false), result->start_ns + inset,
                                  result->end_ns, trace->zero_ns + inset);
    put_slice(trace, place, slice, &region, NULL);
    for (size_t i = 0; i < result->command_count; i++) {
        const gti_command *command = &result->commands[i];
        gti_extent extent = extent_of(gti_lineage(slice->node, true), command->start_ns,
                                      command->end_ns, region.start_ns);
        put_slice(trace, place, slice, &extent, command);
    }
    if (result->end_ns > trace->flushed_ns + FLUSH_EVERY_NS)
        gti_trace_flush(trace);
}
