/* gputime doctor on the stand-in CUDA driver and on PoCL, sound and made to misbehave. */
#include "harness.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NO_CUDA "export CUDA_VISIBLE_DEVICES=; "
#define NO_OPENCL "export OCL_ICD_VENDORS=$PWD; unset OCL_ICD_FILENAMES; "
#define ON_STANDIN NO_OPENCL "export LD_LIBRARY_PATH=\"$STANDIN\"; unset CUDA_VISIBLE_DEVICES; "
#define ON_POCL NO_CUDA "export OCL_ICD_VENDORS=pocl.icd OPENCL_LAYERS=\"$FAULTY_LAYER\"; "
#define FIGURES " +usable +[0-9.]+ [^ ]+ .* (9[5-9]|10[0-5])(\\.[0-9])?%( +[0-9.]+%)?"

START_TEST(a_machine_with_no_device_is_no_fault) {
    outcome result = shell(NO_CUDA NO_OPENCL "GPUTIME_REPORT=r.json gputime doctor");
    ck_assert_int_eq(result.code, 0);
    assert_line(result.out, "^host span +usable +[0-9.]+ [^ ]+ +[0-9.]+ [^ ]+$");
    assert_line(result.out, "^cuda: (unavailable: .*\n  Fix: |not built: .*rebuild)");
    assert_line(result.out, "^opencl: (unavailable: .*\n  Fix: |not built: .*rebuild)");
    ck_assert_msg(access("r.json", F_OK) != 0, "the user's report was overwritten");
}

START_TEST(each_cuda_device_is_tried) {
    outcome result = shell(ON_STANDIN "gputime doctor");
    ck_assert_msg(result.code == 0, "%.3000s", result.out);
    assert_line(result.out, "^cuda #0: .*\n.*\ncuda span" FIGURES "\ncuda busy" FIGURES "$");
    assert_line(result.out, "^cuda #1: .*\n.*\ncuda span" FIGURES "\ncuda busy" FIGURES "$");
}

typedef struct fault {
    const char *setting;
    int code;
    const char *line;
} fault;

static const fault cuda_faults[] = {
    {":34", 0, "^cuda: unavailable: .*stub"},
    {"cuInit:803", 0, "^cuda: unavailable: .*803.*\n  Fix: "},
    {"cuDevicePrimaryCtxRetain:2", 1, "^cuda span: broken: cuDevicePrimaryCtxRetain failed"},
    {"cuptiSubscribe:39", 0, "^cuda span +usable.*\ncuda busy +unavailable\ncuda busy: .*CUPTI"},
    {"cuEventRecord:999", 1, "^cuda span +broken\ncuda busy +usable"},
};

START_TEST(a_cuda_fault_is_named) {
    outcome result = shell(ON_STANDIN "STANDIN_FAIL=%s gputime doctor", cuda_faults[_i].setting);
    assert_line(result.out, cuda_faults[_i].line);
    ck_assert_int_eq(result.code, cuda_faults[_i].code);
}

START_TEST(pocl_is_sound_and_its_resolution_is_found) {
    outcome result = shell(ON_POCL "FAULT=coarse_clock gputime doctor");
    ck_assert_msg(result.code == 0, "%.3000s", result.out);
    assert_line(result.out,
                "^opencl busy" FIGURES "\nopencl span" FIGURES "\nopencl barriers" FIGURES "$");
    assert_line(result.out, "^opencl busy +usable +1.00 [^n ]+ ");
}

START_TEST(opencl_devices_of_two_platforms_are_told_apart) {
    outcome result = shell(
        ON_POCL "cp /etc/OpenCL/vendors/pocl.icd .; echo \"$OCLGRIND\" >other.icd; "
                "OCL_ICD_VENDORS=$PWD POCL_DEVICES='basic pthread' FAULT=error gputime doctor");
    assert_line(result.out, "^opencl #0 of platform 0: Oclgrind.* \\(Oclgrind, driver ");
    assert_line(result.out, "^opencl #0 of platform 1: (basic|cpu-minimal).* \\(Portable Comp");
    assert_line(result.out, "^opencl #1 of platform 1: (pthread|cpu)");
}

static const fault opencl_faults[] = {
    {"crash", 1, "^opencl busy: broken: a crash \\(Aborted\\) while running a kernel\n  Fix: "},
    {"exit", 1, "^opencl span: broken: the driver exited with 0 while running a kernel"},
    {"error", 1, "^opencl busy: broken: clFinish failed \\(CL_OUT_OF_RESOURCES"},
    {"fast_clock", 1, "^opencl busy: wrong times: .* of the time that passed on the host"},
    {"early_marks", 1, "^opencl span: wrong times: .* command inside it\n  Fix: .*gputime_opencl"},
    {"constant_clock", 1, "^opencl busy: wrong times: .* each command the same times"},
    {"zero_marks", 1, "^opencl busy +usable.*\nopencl span +wrong times"},
};

START_TEST(an_opencl_fault_is_named) {
    outcome result = shell(ON_POCL "FAULT=%s gputime doctor", opencl_faults[_i].setting);
    assert_line(result.out, opencl_faults[_i].line);
    ck_assert_int_eq(result.code, opencl_faults[_i].code);
}

START_TEST(a_driver_that_hangs_is_given_up) {
    outcome result = shell(ON_POCL "FAULT=hang gputime doctor --timeout 0.5");
    assert_line(result.out, "^opencl( barriers)?: broken: no answer in 0.5 s while ");
    ck_assert_int_eq(result.code, 1);
}

/* The environment picks one group, so that each can be skipped by itself. */
Suite *test_suite(void) {
    if (getenv("FAULTY_LAYER") && access("/etc/OpenCL/vendors/pocl.icd", R_OK) != 0) {
        puts("skipped: PoCL is not installed");
        return NULL;
    }
    Suite *suite = suite_create("doctor");
    TCase *tests = add_folder_case(suite, "drivers");
    if (getenv("STANDIN")) {
        tcase_add_test(tests, each_cuda_device_is_tried);
        tcase_add_loop_test(tests, a_cuda_fault_is_named, 0, sizeof cuda_faults / sizeof(fault));
    } else if (getenv("FAULTY_LAYER")) {
        tcase_add_test(tests, pocl_is_sound_and_its_resolution_is_found);
        tcase_add_loop_test(tests, an_opencl_fault_is_named, 0,
                            sizeof opencl_faults / sizeof(fault));
        tcase_add_test(tests, a_driver_that_hangs_is_given_up);
        const char *oclgrind = getenv("OCLGRIND");
        if (oclgrind && access(oclgrind, R_OK) == 0)
            tcase_add_test(tests, opencl_devices_of_two_platforms_are_told_apart);
    } else {
        tcase_add_test(tests, a_machine_with_no_device_is_no_fault);
    }
    return suite;
}
