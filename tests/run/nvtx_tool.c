/* Another tool for NVTX, which only says that it was called. */
#include <stdio.h>

int InitializeInjectionNvtx2(void *tables);
int InitializeInjectionNvtx2Preinject(void *tables);

int InitializeInjectionNvtx2(void *tables) {
    return tables && fputs("the other tool has NVTX\n", stderr) >= 0;
}

int InitializeInjectionNvtx2Preinject(void *tables) {
    return InitializeInjectionNvtx2(tables);
}
