/* Kernels' short names. */
#include "fixture.h"
#include "kernel_names.h"

static const struct {
    const char *name, *label;
} abridged[] = {
    {ADAM, "multi_tensor_apply_kernel<FusedAdamMathFunctor, float>"},
    {ADD("4"), "vectorized_elementwise_kernel<CUDAFunctor_add, float>"},
    {MULTIPLY, "vectorized_elementwise_kernel<MulFunctor, float>"},
    {COPY, "elementwise_kernel<direct_copy_kernel_cuda, BFloat16>"},
    {SUM, "reduce_kernel<sum_functor, float>"},
    {LAYER_NORM, "vectorized_layer_norm_kernel<float, float, false>"},
    {GEMM("tn"), "Kernel2<cutlass_80_tensorop_bf16_s16816gemm…128x256…tn…>"},
    {XMMA("tn", "128x128x64", "1x1x1"), "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n…128x128x64…"},
    {"triton_per_fused__to_copy_add_embedding_native_layer_norm_backward_12",
     "triton_per_fused__to_copy_add_embedding_native_layer…12"},
    {"std::enable_if<!(false), void>::type internal::gemvx::kernel<int, int, __nv_bfloat16, false, "
     "cublasGemvParamsEx<int, cublasGemvTensorStridedBatched<float const> > >(int)",
     "gemvx::kernel<cublasGemvTensorStridedBatched>"},
    {"void vllm::act_and_mul_kernel<c10::Half, &(c10::Half vllm::silu_kernel<c10::Half>(c10::Half "
     "const&)), true>(c10::Half*, int)",
     "act_and_mul_kernel<silu_kernel, Half>"},
    {"void Kokkos::Impl::cuda_parallel_launch_local_memory<Kokkos::Impl::ParallelFor<Solver::relax("
     "int)::{lambda(int)#1}, Kokkos::RangePolicy<Kokkos::Cuda>, Kokkos::Cuda> >(int)",
     "cuda_parallel_launch_local_memory<relax>"},
    {"ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
     "ncclDevKernel_AllReduce_Sum_bf16_RING_LL"},
    {VECTORIZED("8", AT "CUDAFunctorOnSelf_add<c10::BFloat16>"),
     "vectorized…kernel<CUDAFunctorOnSelf_add, BFloat16>"},
    {"cudnn_generated_fort_native_sdpa_sm90_flash_bprop_wgmma_f16_knob_26_64x128x64_1x4x1_kernel0_"
     "0",
     "cudnn_generated_fort_native_sdpa_sm90…bprop…64x128x64…"},
    {"void scale<2>(float*, int)", "void scale<2>(float*, int)"},
    {"read the next batch of images from the shared disk (both halves)",
     "read the next batch of images from the shared…halves)"},
};

START_TEST(a_label_keeps_the_operation) {
    for (size_t i = 0; i < LENGTH(abridged); i++) {
        char label[GTI_ABRIDGED_SIZE];
        gti_abridge(label, abridged[i].name, 56);
        ck_assert_str_eq(label, abridged[i].label);
    }
}

static void finish(gti_labels *labels) {
    static gti_out out;
    gti_labels_finish(labels, &out);
    ck_assert_int_eq(out.error, 0);
}

START_TEST(twins_get_the_word_in_which_they_differ) {
    static const struct {
        const char *name, *ending;
    } twins[] = {
        {ADD("4"), "float> (4)"},
        {ADD("2"), "float> (2)"},
        {XMMA("tn", "128x128x64", "1x1x1"), "128x128x64… (1x1x1)"},
        {XMMA("tn", "128x128x64", "2x1x1"), "128x128x64… (2x1x1)"},
        {"void ns::some_kernel_with_a_long_name(float const*, float*, int)", "name (float)"},
        {"void ns::some_kernel_with_a_long_name(double const*, double*, int)", "name (double)"},
        {"a\\x1b", "a\\x1b"},
        {"a\033", "a\\x1b (#2)"}};
    gti_labels labels = {0};
    for (size_t i = 0; i < LENGTH(twins); i++)
        gti_labels_add(&labels, twins[i].name, 58);
    gti_labels_settle(&labels);
    for (size_t i = 0; i < LENGTH(twins); i++) {
        const char *label = gti_label_of(&labels, twins[i].name);
        ASSERT_HAS(label, twins[i].ending);
        ck_assert_str_eq(strstr(label, twins[i].ending), twins[i].ending);
    }
    finish(&labels);
}

/* Real names with a few pieces put in at random, many of them alike and many not C++ at all. */
static char *mutant(unsigned short seed[3]) {
    static const char *const pieces[] = {"<", ">",     "(",    ")",         "::",     " ",
                                         "_", "&(",    "é",    "核",        "\033",   "\xff",
                                         "1", "64x64", "_tn_", "operator<", "kernel", ","};
    char text[2048];
    gti_print(text, sizeof text, "%s", abridged[nrand48(seed) % LENGTH(abridged)].name);
    for (long left = nrand48(seed) % 5; left > 0; left--) {
        const char *piece = pieces[nrand48(seed) % LENGTH(pieces)];
        char *at = text + (size_t)nrand48(seed) % (strlen(text) + 1);
        memmove(at + strlen(piece), at, strlen(at) + 1);
        mempcpy(at, piece, strlen(piece));
    }
    return strdup(text + (nrand48(seed) % 4 ? 0 : (size_t)nrand48(seed) % strlen(text)));
}

START_TEST(labels_fit_and_differ_whatever_the_names) {
    enum { NAMES = 600 };
    unsigned short seed[3] = {7, 8, (unsigned short)_i};
    size_t room = GTI_LEAST_ROOM + 17 * (size_t)_i;
    gti_labels labels = {0};
    for (int i = 0; i < NAMES; i++) {
        char *name = mutant(seed);
        gti_labels_add(&labels, name, room);
        free(name);
    }
    gti_labels_settle(&labels);
    gti_tree seen = {0};
    for (const gti_node *name = labels.names.first_top; name; name = name->next_sibling) {
        const char *label = gti_label_of(&labels, name->name);
        gti_tree_add(&seen, NULL, label, strlen(label));
        size_t width = 0;
        for (const char *at = label; *at;) {
            uint32_t code_point = 0;
            size_t length = gti_decode_utf8(at, &code_point);
            if (length == 0 || gti_is_control(code_point))
                ck_abort_msg("no text for a terminal: %s", label);
            width += gti_width_of(code_point);
            at += length;
        }
        if (width == 0 || width > room)
            ck_abort_msg("%zu columns of %zu: %s", width, room, label);
    }
    ck_assert_uint_gt(seen.count, NAMES / 2);
    ck_assert_uint_eq(seen.count, labels.names.count);
    gti_tree_free(&seen);
    finish(&labels);
}

void add_label_tests(TCase *tests) {
    tcase_add_test(tests, a_label_keeps_the_operation);
    tcase_add_test(tests, twins_get_the_word_in_which_they_differ);
    tcase_add_loop_test(tests, labels_fit_and_differ_whatever_the_names, 0, 5);
}
