/* A layer that treats the one in INNER_LAYER as the newer loaders do: it starts it with properties,
 * and at exit ends and unloads it. */
#include <CL/cl_layer.h>
#include <dlfcn.h>
#include <stdlib.h>

typedef cl_int init_fn(cl_uint, const cl_icd_dispatch *, cl_uint *, const cl_icd_dispatch **,
                       const cl_ulong *);
typedef cl_int deinit_fn(void);

static void *inner;

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                   cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret) {
    inner = dlopen(getenv("INNER_LAYER"), RTLD_NOW);
    init_fn *init = __extension__(init_fn *) dlsym(inner, "clInitLayerWithProperties");
    return init(num_entries, target_dispatch, num_entries_ret, layer_dispatch_ret, NULL);
}

__attribute__((destructor)) static void end(void) {
    if (!inner)
        return;
    deinit_fn *deinit = __extension__(deinit_fn *) dlsym(inner, "clDeinitLayer");
    if (deinit() != CL_SUCCESS || dlclose(inner) != 0)
        abort();
}
