/* Tests that register themselves, and what they share for reading the pool. */
#ifndef CASES_H
#define CASES_H

#include "support/test.h"

#include <jansson.h>

/* TEST_EACH runs its body once for each `each` below `count`. */
#define TEST_EACH(name, count)                                                                     \
    static void name(int each);                                                                    \
    __attribute__((constructor)) static void register_##name(void) {                               \
        static const TTest test = {#name, name, __FILE__, __LINE__};                               \
        register_test(&test, (int)(count));                                                        \
    }                                                                                              \
    static void name(int each __attribute__((unused)))
#define TEST(name) TEST_EACH(name, 1)

void register_test(const TTest *, int count);

/* Every registered test, each between the two functions, which may be NULL. */
Suite *registered_suite(const char *name, void (*before)(void), void (*after)(void));

/* Assertions for threads, long loops and counted allocations: Check's own write to a file and
 * allocate even when they pass. */
#define ENSURE(condition)                                                                          \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("%s failed; the last error is: %s", #condition, gputime_last_error());    \
    } while (0)
#define ENSURE_OK(call) ENSURE((call) == GPUTIME_OK)
#define ENSURE_EQUAL(found, expected) ensure_equal((found), (expected), #found, __FILE__, __LINE__)
void ensure_equal(uint64_t found, uint64_t expected, const char *what, const char *file, int line);

/* Asserts a call's status, that it became the last error, and that the message holds the text. */
#define ASSERT_FAILS(call, expected, text)                                                         \
    do {                                                                                           \
        ASSERT_STATUS(call, expected);                                                             \
        ck_assert_int_eq(gputime_last_error_details()->status, expected);                          \
        assert_error_mentions(text);                                                               \
    } while (0)

/* Runs a function in a forked child, which must end with exit code 0. */
void run_in_a_child(void (*run)(void));

/* The sum of some rows of the pool. */
typedef struct row_sum {
    const char *path; /* only rows of this path, such as "step/fft"; NULL for all */
    size_t rows;
    uint64_t open;
    gputime_stats stats; /* only the counts, `drops`, the totals and `work` */
} row_sum;

/* A gputime_visitor whose `user` is a row_sum. */
int add_row(void *user, const gputime_row *);
row_sum sum_of(const char *path);

/* The report as text, which the caller frees, and as JSON, which the caller releases. */
char *report_text(gputime_format);
json_t *report_json(void);

/* An integer member, or 0 if there is none. */
uint64_t integer_at(const json_t *object, const char *key);

/* A file name in a folder of this test's own, which is removed after it. Valid until the next call.
 */
const char *scratch_file(const char *name);

#endif
