/* CUPTI's one subscriber, and its callbacks around the driver's calls. */
#include "cupti_call.h"

struct CUpti_Subscriber_st {
    CUpti_CallbackFunc callback; /* NULL while there is no subscriber */
    void *user;
    bool enabled[CUPTI_DRIVER_TRACE_CBID_SIZE];
    bool hears_resource[CUPTI_CBID_RESOURCE_SIZE], hears_state[CUPTI_CBID_STATE_SIZE];
};

static struct CUpti_Subscriber_st the_subscriber;

static void tell(bool enabled, CUpti_CallbackDomain domain, uint32_t id, const void *data) {
    CUpti_CallbackFunc callback = the_subscriber.callback;
    void *user = the_subscriber.user;
    if (!callback || !enabled)
        return;
    sim_unlock();
    callback(user, domain, id, data);
    sim_lock();
}

static void call_back(uint32_t id, const void *data) {
    tell(the_subscriber.enabled[id], CUPTI_CB_DOMAIN_DRIVER_API, id, data);
}

static void tell_of_end(uint32_t id) {
    tell(the_subscriber.hears_resource[id], CUPTI_CB_DOMAIN_RESOURCE, id, NULL);
}

static void tell_of_node(uint32_t id, CUgraph graph, CUgraphNode node, CUgraphNode original) {
    CUpti_GraphData data = {.graph = graph, .node = node, .originalNode = original};
    tell(the_subscriber.hears_resource[id], CUPTI_CB_DOMAIN_RESOURCE, id,
         &(CUpti_ResourceData){.resourceDescriptor = &data});
}

CUPTI_CALL(cuptiGetGraphNodeId, (CUgraphNode node, uint64_t *id), (node, id)) {
    *id = node->id;
    return CUPTI_SUCCESS;
}

static void fail(bool fatal, const char *message) {
    uint32_t id = fatal ? CUPTI_CBID_STATE_FATAL_ERROR : CUPTI_CBID_STATE_ERROR;
    tell(the_subscriber.hears_state[id], CUPTI_CB_DOMAIN_STATE, id,
         &(CUpti_StateData){.notification = {CUPTI_ERROR_UNKNOWN, message}});
    if (fatal)
        sim_tracing = (sim_tracer){0};
}

CUPTI_CALL(cuptiGetGraphExecId, (CUgraphExec exec, uint32_t *id), (exec, id)) {
    *id = sim_graph_id(exec);
    return CUPTI_SUCCESS;
}

CUPTI_CALL(cuptiGetVersion, (uint32_t * version), (version)) {
#ifdef OF_CUDA_12
    *version = 26;
#else
    *version = sim_settings.cupti_version;
#endif
    return CUPTI_SUCCESS;
}

CUPTI_CALL(cuptiSubscribe,
           (CUpti_SubscriberHandle * subscriber, CUpti_CallbackFunc callback, void *user),
           (subscriber, callback, user)) {
    if (the_subscriber.callback)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    the_subscriber = (struct CUpti_Subscriber_st){.callback = callback, .user = user};
    sim_tracing.call = call_back;
    sim_tracing.ends = tell_of_end;
    sim_tracing.node = tell_of_node;
    sim_tracing.fails = fail;
    *subscriber = &the_subscriber;
    return CUPTI_SUCCESS;
}

CUPTI_CALL(cuptiUnsubscribe, (CUpti_SubscriberHandle subscriber), (subscriber)) {
    if (subscriber != &the_subscriber || !subscriber->callback)
        return CUPTI_ERROR_INVALID_PARAMETER;
    subscriber->callback = NULL;
    return CUPTI_SUCCESS;
}

CUPTI_CALL(cuptiEnableCallback,
           (uint32_t enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
            CUpti_CallbackId id),
           (enable, subscriber, domain, id)) {
    if (subscriber != &the_subscriber || !subscriber->callback ||
        id >= CUPTI_DRIVER_TRACE_CBID_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        subscriber->enabled[id] = enable;
    else if (domain == CUPTI_CB_DOMAIN_STATE)
        subscriber->hears_state[id] = enable;
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id < CUPTI_CBID_RESOURCE_SIZE)
        subscriber->hears_resource[id] = enable;
    else
        sim_die("CUPTI's callback %u of domain %d is not simulated", id, (int)domain);
    return CUPTI_SUCCESS;
}

CUPTI_CALL(cuptiGetCallbackName, (CUpti_CallbackDomain domain, uint32_t id, const char **name),
           (domain, id, name)) {
#define NAMED(call) [CUPTI_DRIVER_TRACE_CBID_##call] = #call
    static const char *const names[CUPTI_DRIVER_TRACE_CBID_SIZE] = {
        NAMED(cuLaunchKernel),       NAMED(cuLaunchKernel_ptsz),
        NAMED(cuLaunchKernelEx),     NAMED(cuMemsetD8Async),
        NAMED(cuMemcpyDtoDAsync_v2), NAMED(cuGraphLaunch),
        NAMED(cuMemsetD32Async),     NAMED(cuGraphInstantiateWithFlags),
        NAMED(cuStreamDestroy_v2),   NAMED(cuStreamBeginCapture_v2),
        NAMED(cuStreamEndCapture),   NAMED(cuGraphExecUpdate_v2),
        NAMED(cuGraphExecDestroy)};
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= CUPTI_DRIVER_TRACE_CBID_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = names[id] ? names[id] : "<unknown>";
    return CUPTI_SUCCESS;
}

CUPTI_CALL(cuptiGetResultString, (CUptiResult result, const char **text), (result, text)) {
#define CASE(code)                                                                                 \
    case code:                                                                                     \
        *text = #code;                                                                             \
        return CUPTI_SUCCESS
    switch (result) {
        CASE(CUPTI_SUCCESS);
        CASE(CUPTI_ERROR_INVALID_PARAMETER);
        CASE(CUPTI_ERROR_OUT_OF_MEMORY);
        CASE(CUPTI_ERROR_MAX_LIMIT_REACHED);
        CASE(CUPTI_ERROR_NOT_INITIALIZED);
        CASE(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
        CASE(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
        CASE(CUPTI_ERROR_UNKNOWN);
    default:
        return CUPTI_ERROR_INVALID_PARAMETER;
    }
}
