/* Samples are taken in windows. The first window is warm-up, and so is each later one that differs
 * from the one before, or whose end differs from its start, while the budget allows another. */
#include "bench/sampling.h"

#include "core/error.h"
#include "stats/estimators.h"

#include <math.h>
#include <stdlib.h>

/* Shares of the budget. A window that is too short sees no slow change, whatever its count. */
static const double SHORTEST_WINDOW = 0.08;
static const double LAST_RESTART = 0.6;
static const double BATCH_TIME = 0.01;

enum { STEADY_SAMPLES = 30 }; /* the fewest in which drift can show */

typedef struct run {
    const gti_sampler *sampler;
    const gputime_bench_options *options;
    uint64_t began, window_began;
    double *samples, *scratch; /* of this window; one allocation */
    size_t count, capacity;
    size_t batch;
    gti_estimate before; /* of the last window */
    double tick_ns;      /* the least that any window has shown */
} run;

static double spent_since(const run *state, uint64_t time) {
    uint64_t now = state->sampler->now(state->sampler->user);
    return (double)(now - time) / (state->options->budget_ms * 1e6);
}

static gputime_status draw_batch(run *state) {
    size_t count = state->batch;
    if (count > state->options->max_samples - state->count)
        count = state->options->max_samples - state->count;
    if (state->count + count > state->capacity) {
        size_t capacity = 2 * state->capacity + GTI_LARGEST_BATCH;
        double *samples = realloc(state->samples, 2 * capacity * sizeof *samples);
        if (!samples) {
            gti_raise(GPUTIME_ERROR_MEMORY, "out of memory for a benchmark's samples");
            return GPUTIME_ERROR_MEMORY;
        }
        state->samples = samples;
        state->scratch = samples + capacity;
        state->capacity = capacity;
    }
    uint64_t began = state->sampler->now(state->sampler->user);
    gputime_status status =
        state->sampler->draw(state->sampler->user, state->samples + state->count, count);
    state->count += count;
    double spent = spent_since(state, began);
    if (spent < BATCH_TIME / 2 && state->batch < GTI_LARGEST_BATCH)
        state->batch *= 2;
    else if (spent > BATCH_TIME * 2 && state->batch > 1)
        state->batch /= 2;
    return status;
}

/* Of this window, which also tells more of the clock's tick. */
static gti_estimate estimate_window(run *state) {
    gti_estimate estimate = gti_estimate_median(state->samples, state->count, state->scratch);
    const double *sorted = state->scratch;
    double tick_ns = state->sampler->tick_ns;
    /* Readings that differ by rounding alone show no step but the one from zero. */
    if (sorted[state->count - 1] - sorted[0] >= tick_ns / 2)
        tick_ns = fmax(tick_ns, gti_estimate_tick(sorted, state->count, -state->sampler->bias_ns));
    if (tick_ns > 0)
        state->tick_ns = fmin(state->tick_ns, tick_ns);
    return estimate;
}

/* A reading stands for any time within half a tick of it, and so does the bias. */
static gti_estimate widen(const run *state, gti_estimate estimate) {
    double margin = state->sampler->biased ? state->tick_ns : state->tick_ns / 2;
    estimate.low = fmax(estimate.low - margin, 0);
    estimate.high = fmax(estimate.high + margin, estimate.low + state->tick_ns);
    return estimate;
}

static bool is_precise(const run *state, gti_estimate estimate) {
    double reach = fmax(estimate.high - estimate.median, estimate.median - estimate.low);
    /* Fewer than six samples have no 95% interval. */
    return state->count >= 6 && reach <= state->options->precision * estimate.median;
}

/* Whether the clock alone keeps the interval wider than the precision. */
static bool is_clock_coarse(const run *state, double median) {
    return widen(state, (gti_estimate){median, median, median}).high - median >
           state->options->precision * median;
}

static double resolution_of(const run *state) {
    return fmax(state->sampler->resolution_ns, state->tick_ns);
}

static gputime_status warm_up(run *state) {
    gputime_status status = draw_batch(state);
    /* The budget starts now, as the first call may have compiled a kernel. */
    state->began = state->window_began = state->sampler->now(state->sampler->user);
    while (status == GPUTIME_OK && state->count < state->options->max_samples &&
           spent_since(state, state->window_began) < SHORTEST_WINDOW)
        status = draw_batch(state);
    return status;
}

static gputime_status fill_window(run *state, gputime_bench_end *ended) {
    size_t check_at = STEADY_SAMPLES; /* sorting after every batch would use up the budget */
    for (;;) {
        gputime_status status = draw_batch(state);
        if (status != GPUTIME_OK)
            return status;
        if (state->count < state->options->min_samples)
            continue;
        *ended = 0;
        if (state->count >= state->options->max_samples)
            *ended = GPUTIME_BENCH_OUT_OF_SAMPLES;
        else if (spent_since(state, state->began) >= 1)
            *ended = GPUTIME_BENCH_OUT_OF_TIME;
        else if (state->count < check_at ||
                 spent_since(state, state->window_began) < SHORTEST_WINDOW)
            continue;
        check_at = state->count + state->count / 4;
        gti_estimate estimate = estimate_window(state);
        if (is_precise(state, widen(state, estimate)))
            *ended = GPUTIME_BENCH_PRECISE;
        else if (!*ended && isfinite(state->tick_ns) && is_clock_coarse(state, estimate.median) &&
                 estimate.high - estimate.low < state->tick_ns / 2)
            *ended = GPUTIME_BENCH_OUT_OF_SAMPLES; /* no more of them would narrow it */
        if (*ended)
            return GPUTIME_OK;
    }
}

static double drift_of(const run *state) {
    double drift = gti_drift(state->samples, state->count, state->scratch);
    return drift > resolution_of(state) ? drift : 0;
}

static bool is_steady(const run *state) {
    gti_estimate estimate = gti_estimate_median(state->samples, state->count, state->scratch);
    return gti_difference(estimate, state->before) <= resolution_of(state) && drift_of(state) == 0;
}

static void start_window(run *state, gputime_bench_result *result) {
    state->before = estimate_window(state);
    result->warm_up_samples += state->count;
    state->count = 0;
    state->window_began = state->sampler->now(state->sampler->user);
}

static void summarise(const run *state, gputime_bench_result *result) {
    double drift = drift_of(state);
    gti_estimate estimate =
        widen(state, gti_estimate_median(state->samples, state->count, state->scratch));
    double matters = fmax(state->options->precision * estimate.median, resolution_of(state));
    result->median_ns = estimate.median;
    result->ci_low_ns = estimate.low;
    result->ci_high_ns = estimate.high;
    result->samples = state->count;
    if (is_clock_coarse(state, estimate.median))
        result->warnings |= GPUTIME_BENCH_COARSE_CLOCK;
    if (drift > matters)
        result->warnings |= GPUTIME_BENCH_DRIFT;
    if (gti_has_two_modes(state->scratch, state->count, 2 * matters))
        result->warnings |= GPUTIME_BENCH_TWO_MODES;
}

gputime_status gti_sample(const gti_sampler *sampler, const gputime_bench_options *options,
                          gputime_bench_result *result, double **samples) {
    run state = {.sampler = sampler, .options = options, .batch = 1, .tick_ns = INFINITY};
    gputime_status status = warm_up(&state);
    while (status == GPUTIME_OK) {
        start_window(&state, result);
        status = fill_window(&state, &result->ended);
        if (status == GPUTIME_OK &&
            (spent_since(&state, state.began) >= LAST_RESTART || is_steady(&state))) {
            summarise(&state, result);
            break;
        }
    }
    *samples = state.samples;
    return status;
}
