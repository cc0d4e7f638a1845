/* Kernels' names as PyTorch, cuBLAS, CUTLASS and others have them. */
#ifndef REPORT_KERNEL_NAMES_H
#define REPORT_KERNEL_NAMES_H

#define AT "at::native::"
#define ANONYMOUS AT "(anonymous namespace)::"
#define LAMBDAS(type)                                                                              \
    "(at::TensorIteratorBase&)::{lambda()#3}::operator()() const::{lambda()#7}::operator()() "     \
    "const::{lambda(" type ")#1}"
#define VECTORIZED(width, functor)                                                                 \
    "void " AT "vectorized_elementwise_kernel<" width ", " functor                                 \
    ", std::array<char*, 3ul> >(int, " functor ", std::array<char*, 3ul>)"
#define STRIDED(functor)                                                                           \
    "void " AT "elementwise_kernel<128, 2, " AT "gpu_kernel_impl_nocast<" functor                  \
    ">(at::TensorIteratorBase&, " functor " const&)::{lambda(int)#1}>(int)"
#define XMMA(layout, tile, groups)                                                                 \
    "sm90_xmma_gemm_bf16bf16_bf16f32_f32_" layout "_n_tilesize" tile "_warpgroupsize" groups       \
    "_execute_segment_k_off_kernel__5x_cublas"
#define CUTLASS(name) "void cutlass::Kernel2<" name ">(" name "::Params)"

#define ADAM                                                                                       \
    "void " ANONYMOUS "multi_tensor_apply_kernel<" ANONYMOUS                                       \
    "FusedOptimizerTensorListMetadata<4>, " ANONYMOUS "FusedAdamMathFunctor<float, 4, (" AT        \
    "ADAM_MODE)1, false>, float const*, double, bool>(" ANONYMOUS                                  \
    "FusedOptimizerTensorListMetadata<4>, float const*, double, bool)"
#define ADD(width) VECTORIZED(width, AT "CUDAFunctor_add<float>")
#define MULTIPLY                                                                                   \
    VECTORIZED("4",                                                                                \
               AT "BinaryFunctor<float, float, float, " AT "binary_internal::MulFunctor<float> >")
#define COPY STRIDED(AT "direct_copy_kernel_cuda" LAMBDAS("c10::BFloat16"))
#define SUM                                                                                        \
    "void " AT "reduce_kernel<512, 1, " AT "ReduceOp<float, " AT "func_wrapper_t<float, " AT       \
    "sum_functor<float, float, float>::operator()(at::TensorIterator&)::{lambda(float, "           \
    "float)#1}>, unsigned int, float, 4> >(int)"
#define LAYER_NORM                                                                                 \
    "void " ANONYMOUS "vectorized_layer_norm_kernel<float, float, false>(int, float, float "       \
    "const*, float const*, float const*, float*, float*, float*)"
#define GEMM(layout)                                                                               \
    CUTLASS("cutlass_80_tensorop_bf16_s16816gemm_relu_bf16_128x256_32x3_" layout "_align8")

#endif
