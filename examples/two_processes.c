/* One process fills a block and exports it. Another imports it and adds it up. */
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { COUNT = 10000000 };

static int importer(int from_parent) {
    weir_ipc_handle handle;
    if (read(from_parent, &handle, sizeof handle) != sizeof handle) {
        return EXIT_FAILURE;
    }
    void *ptr = NULL;
    size_t bytes = 0;
    int64_t sum = 0;
    check(weir_ipc_import(&handle, NULL, &ptr, &bytes));
    check(weir_reduce(WEIR_DEFAULT_POLICY, (int *)ptr, bytes / sizeof(int), WEIR_PLUS, 0, &sum));
    check(weir_ipc_close(ptr));
    printf("the importer's sum: %" PRId64 "\n", sum);
    return EXIT_SUCCESS;
}

static int exporter(int to_child) {
    weir_policy policy = weir_exec_policy_nosync(NULL, NULL);
    int *numbers = NULL;
    weir_ipc_handle handle;
    check(weir_new(policy, &numbers, COUNT));
    check(weir_sequence(policy, numbers, COUNT, 1, 1)); /* Still running, perhaps. */
    check(
        weir_ipc_export(policy.resource, numbers, COUNT * sizeof *numbers, policy.stream, &handle));

    int status = EXIT_FAILURE;
    if (write(to_child, &handle, sizeof handle) == sizeof handle) {
        wait(&status);
    }
    check(weir_delete(policy, numbers, COUNT));
    return status != 0;
}

/* A child can use CUDA only if it was forked before CUDA started. */
int main(void) {
    int ends[2];
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0) {
        perror("two_processes");
        return EXIT_FAILURE;
    }
    close(ends[child == 0]);
    return child == 0 ? importer(ends[0]) : exporter(ends[1]);
}
