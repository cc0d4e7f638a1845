/* CUPTI's activity records and nothing else: the least that any profiler can cost. */
#include <cupti.h>
#include <stdlib.h>

enum { BUFFER_SIZE = 1 << 20 };

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = malloc(BUFFER_SIZE);
    *size = BUFFER_SIZE;
    *most_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used) {
    (void)context, (void)stream, (void)size, (void)used;
    free(buffer);
}

int start_bare_cupti(void) {
    return cuptiActivityRegisterCallbacks(give_buffer, take_buffer) ||
           cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) ||
           cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY) ||
           cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
}
