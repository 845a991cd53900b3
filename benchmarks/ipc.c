/* Microseconds to export a block, import it in a child and close it: with weir, and with CUDA's
 * IPC. */
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cuda_runtime_api.h>

#include "benchmarks/clock.h"
#include "examples/check.h"

enum { ROUNDS = 9 };

typedef struct parcel {
    bool ours;
    weir_ipc_handle block;
    cudaIpcMemHandle_t memory;
    cudaIpcEventHandle_t event;
} parcel;

static void must(bool holds) {
    check(holds ? WEIR_OK : weir_fail(WEIR_DRIVER_ERROR, "CUDA's IPC, or the socket, failed"));
}

static void import_all(int socket) {
    for (parcel p; read(socket, &p, sizeof p) == sizeof p;) {
        void *ptr = NULL;
        cudaEvent_t event = NULL;
        if (p.ours) {
            check(weir_ipc_import(&p.block, NULL, &ptr, NULL));
            check(weir_ipc_close(ptr));
        } else {
            must(!cudaIpcOpenMemHandle(&ptr, p.memory, cudaIpcMemLazyEnablePeerAccess) &&
                 !cudaIpcOpenEventHandle(&event, p.event) && !cudaStreamWaitEvent(NULL, event, 0) &&
                 !cudaEventDestroy(event) && !cudaIpcCloseMemHandle(ptr));
        }
        must(write(socket, "", 1) == 1);
    }
}

static double round_trip(int socket, weir_resource *resource, size_t bytes, bool ours) {
    parcel p = {.ours = ours};
    void *ptr = NULL;
    cudaEvent_t event = NULL;
    char done = 0;
    check(weir_alloc(resource, bytes, NULL, &ptr));
    double start = seconds();
    if (ours) {
        check(weir_ipc_export(resource, ptr, bytes, NULL, &p.block));
    } else {
        must(!cudaIpcGetMemHandle(&p.memory, ptr) &&
             !cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventInterprocess) &&
             !cudaEventRecord(event, NULL) && !cudaIpcGetEventHandle(&p.event, event));
    }
    must(write(socket, &p, sizeof p) == sizeof p && read(socket, &done, 1) == 1);
    double taken = seconds() - start;
    must(!event || !cudaEventDestroy(event));
    check(weir_free(resource, ptr, bytes, NULL));
    return taken * 1e6;
}

int main(void) {
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    if (fork() == 0) {
        close(ends[0]);
        import_all(ends[1]);
        return 0;
    }
    close(ends[1]);
    weir_resource *cuda = NULL;
    check(weir_cuda_create(NULL, &cuda));
    for (size_t mebibytes = 1; mebibytes <= 1024; mebibytes *= 32) {
        printf("{\"call\": \"export, import and close %zu MiB\"", mebibytes);
        for (int side = 0; side < 2; side++) {
            printf(", \"%s\": [", side ? "peer" : "weir");
            for (int i = 0; i < ROUNDS; i++) {
                printf("%s%.1f", i ? ", " : "",
                       round_trip(ends[0], side ? cuda : NULL, mebibytes << 20, !side));
            }
            printf("]");
        }
        printf("}\n");
    }
    close(ends[0]);
    wait(NULL);
    return 0;
}
