/* Lets a test's layer, which defines clInitLayer, start under the newer loaders too. */
#include <CL/cl_layer.h>

cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *below,
                                 cl_uint *own_entries, const cl_icd_dispatch **own,
                                 const cl_ulong *properties);

cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *below,
                                 cl_uint *own_entries, const cl_icd_dispatch **own,
                                 const cl_ulong *properties) {
    (void)properties;
    return clInitLayer(entries, below, own_entries, own);
}
