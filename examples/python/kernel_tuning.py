"""Which block size is best for a kernel? Needs CuPy and a CUDA device."""

from functools import partial

import cupy
import gputime

SIZE = 1 << 22
scale = cupy.RawKernel(
    """extern "C" __global__ void scale(float *x) {
           x[blockIdx.x * blockDim.x + threadIdx.x] *= 2;
       }""",
    "scale",
)
x = cupy.zeros(SIZE, cupy.float32)

results = []
for threads in (32, 128, 512):
    launch = partial(scale, (SIZE // threads,), (threads,), (x,))
    results.append(gputime.bench(launch, name=f"{threads} threads", work=2 * x.nbytes, unit="B"))
    print(results[-1])
print("best:", min(results, key=lambda result: result.median_ns).name)
