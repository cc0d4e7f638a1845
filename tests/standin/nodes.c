/* Graphs, node by node: as much as it takes to look into one, and to try one out. */
#include "sim.h"

#include <cupti.h>
#include <stdlib.h>

enum { MOST_ADDED = 2 };

static sim_op *op_of(CUgraphNode node) {
    return &node->graph->nodes[node->index].op;
}

static void tell(uint32_t id, CUgraphNode node, CUgraphNode original) {
    if (sim_tracing.node)
        sim_tracing.node(id, node->graph, node, original);
}

CUgraphNode sim_new_node(CUgraph graph, size_t index, CUgraphNode original) {
    CUgraphNode node = sim_allocate(sizeof *node);
    *node = (struct CUgraphNode_st){graph, index, UINT64_MAX};
    tell(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, node, NULL);
    if (original)
        tell(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, node, original);
    return node;
}

void sim_free_nodes(sim_node *nodes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (nodes[i].handle)
            tell(CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING, nodes[i].handle, NULL);
        free(nodes[i].handle);
    }
    free(nodes);
}

DRIVER_CALL(cuGraphClone, (CUgraph * clone, CUgraph graph), (clone, graph)) {
    *clone = sim_allocate(sizeof **clone);
    **clone = (struct CUgraph_st){.nodes = sim_allocate(graph->node_count * sizeof(sim_node)),
                                  .node_count = graph->node_count,
                                  .lane_count = graph->lane_count,
                                  .holds = sim_copy_holds(graph->holds)};
    for (size_t i = 0; i < graph->node_count; i++) {
        (*clone)->nodes[i] = graph->nodes[i];
        if (graph->nodes[i].handle)
            (*clone)->nodes[i].handle = sim_new_node(*clone, i, graph->nodes[i].handle);
    }
    return CUDA_SUCCESS;
}

/* The header's own name may stand for a newer signature. */
#undef cuGraphNodeGetDependencies
DRIVER_CALL(cuGraphNodeGetDependencies,
            (CUgraphNode node, CUgraphNode *dependencies, size_t *count),
            (node, dependencies, count)) {
    if (dependencies)
        sim_die("only the number of a node's dependencies is simulated");
    *count = node->index > 0;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphCreate, (CUgraph * graph, unsigned flags), (graph, flags)) {
    (void)flags;
    *graph = sim_allocate(sizeof **graph);
    (*graph)->nodes = sim_allocate(MOST_ADDED * sizeof(sim_node));
    (*graph)->lane_count = 1;
    return CUDA_SUCCESS;
}

static CUresult add(CUgraph graph, const sim_op *op, CUgraphNode *node) {
    if (graph->id || graph->node_count == MOST_ADDED)
        sim_die("only a few nodes of a graph that was not captured are simulated");
    graph->nodes[graph->node_count].op = *op;
    *node = sim_new_node(graph, graph->node_count, NULL);
    graph->nodes[graph->node_count++].handle = *node;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphAddKernelNode,
            (CUgraphNode * node, CUgraph graph, const CUgraphNode *before, size_t count,
             const CUDA_KERNEL_NODE_PARAMS *kernel),
            (node, graph, before, count, kernel)) {
    (void)before, (void)count;
    CUstream stream;
    sim_op op;
    TRY(sim_find_stream(NULL, &stream));
    if (!kernel->gridDimX || !kernel->blockDimX)
        return CUDA_ERROR_INVALID_VALUE;
    if (!kernel->func || ((sim_object *)kernel->func->module)->context != stream->object.context)
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(sim_kernel_op(kernel->func, stream, kernel->kernelParams, &op));
    return add(graph, &op, node);
}

DRIVER_CALL(cuGraphAddHostNode,
            (CUgraphNode * node, CUgraph graph, const CUgraphNode *before, size_t count,
             const CUDA_HOST_NODE_PARAMS *host),
            (node, graph, before, count, host)) {
    (void)before, (void)count, (void)host;
    return add(graph, &(sim_op){.kind = SIM_GATE}, node);
}

DRIVER_CALL(cuGraphInstantiateWithParams,
            (CUgraphExec * exec, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *wish),
            (exec, graph, wish)) {
    (void)exec;
    for (size_t i = 0; i < graph->node_count; i++) {
        const sim_op *op = &graph->nodes[i].op;
        if (wish->flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH &&
            (op->kind == SIM_GATE || (op->function && op->function->kernel->launches_kernels))) {
            wish->hErrNode_out = graph->nodes[i].handle;
            wish->result_out = CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED;
            return CUDA_ERROR_INVALID_VALUE;
        }
    }
    sim_die("of this call only the refusal of a graph for the device is simulated");
}

DRIVER_CALL(cuGraphExecGetFlags, (CUgraphExec exec, cuuint64_t *flags), (exec, flags)) {
    sim_check_object((sim_object *)exec, "an executable graph");
    *flags = 0;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphGetNodes, (CUgraph graph, CUgraphNode *nodes, size_t *count),
            (graph, nodes, count)) {
    size_t found = 0;
    for (sim_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->op.kind == SIM_MARK || node->op.kind == SIM_WAIT || node->op.from_device)
            continue;
        if (nodes && found < *count)
            nodes[found] = node->handle;
        found++;
    }
    *count = found;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphNodeGetType, (CUgraphNode node, CUgraphNodeType *type), (node, type)) {
    static const CUgraphNodeType types[] = {[SIM_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
                                            [SIM_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
                                            [SIM_MEMSET] = CU_GRAPH_NODE_TYPE_MEMSET,
                                            [SIM_GATE] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP};
    *type = op_of(node)->is_body ? CU_GRAPH_NODE_TYPE_CONDITIONAL : types[op_of(node)->kind];
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphKernelNodeGetParams, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *kernel),
            (node, kernel)) {
    static _Thread_local void *values[SIM_MAX_PARAMETERS];
    for (size_t i = 0; i < SIM_MAX_PARAMETERS; i++)
        values[i] = &op_of(node)->parameters[i];
    *kernel =
        (CUDA_KERNEL_NODE_PARAMS){op_of(node)->function, 1, 1, 1, 1, 1, 1, .kernelParams = values};
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphChildGraphNodeGetGraph, (CUgraphNode node, CUgraph *child), (node, child)) {
    (void)node, (void)child;
    return CUDA_ERROR_INVALID_VALUE; /* no node here is one */
}

static sim_op *last_captured(void *stream) {
    CUgraph capture = ((CUstream)stream)->capture;
    return &capture->nodes[capture->node_count - 1].op;
}

void sim_make_body(void *stream, unsigned rounds) {
    sim_lock();
    last_captured(stream)->is_body = true;
    last_captured(stream)->rounds = rounds;
    sim_unlock();
}

void sim_launch_from_device(void *stream) {
    sim_lock();
    last_captured(stream)->from_device = true;
    sim_unlock();
}
