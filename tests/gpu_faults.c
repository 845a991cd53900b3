/* Programs that go wrong on a real GPU, on purpose. test_gpu_faults.py runs each in a new process.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include <cuda_runtime_api.h>

#include "tests/support.h"

/* For compute-sanitizer. */
static int touch_a_block(const char *how) {
    weir_resource *pool = make_pool(0);
    weir_stream stream = rig_stream();
    weir_policy policy = weir_exec_policy_nosync(stream, pool);
    char *ptr = must_alloc(pool, 100, stream);
    rig_write(stream, ptr, strcmp(how, "overrun") == 0 ? 101 : 100, 1);
    weir_free(pool, ptr, 100, stream);
    if (strcmp(how, "after-free") == 0) {
        rig_write(stream, ptr, 1, 1);
    }
    if (strcmp(how, "clean") == 0) {
        int *d = NULL;
        rig_capture_begin(stream, RIG_GLOBAL);
        assert_ok(weir_new(policy, &d, 100001));
        assert_ok(weir_sequence(policy, d, 100000, 0, 1));
        assert_ok(weir_reduce_into(policy, d, 100000, WEIR_MAX, 0, d + 100000));
        assert_ok(weir_delete(policy, d, 100001));
        rig_graph *graph = rig_capture_end(stream);
        rig_launch(graph, stream);
        rig_graph_destroy(graph);
    }
    const char *fault = rig_finish();
    rig_await_graph_ends();
    weir_release(pool);
    return *fault != 0;
}

static int reduce_behind(bool faulting_kernel) {
    weir_policy policy = WEIR_DEFAULT_POLICY;
    int *d = NULL;
    int sum = 0;
    assert_ok(weir_new(policy, &d, 10));
    assert_ok(weir_sequence(policy, d, 10, 0, 1));
    assert_ok(weir_preload(policy));
    if (faulting_kernel) {
        rig_delay(NULL);
        rig_write(NULL, (void *)16, 1, 1);
    } else {
        void *too_much = NULL;
        assert_int_equal(cudaMalloc(&too_much, (size_t)1 << 50), cudaErrorMemoryAllocation);
    }
    weir_status status = weir_reduce(policy, d, 10, WEIR_PLUS, 0, &sum);
    printf("%s %d\n", weir_status_name(status), sum);
    return 0;
}

static int first_call_beside_a_spinning_kernel(void) {
    weir_policy policy = weir_exec_policy_nosync(rig_stream(), NULL);
    assert_ok(weir_preload(policy));
    rig_gate *gate = rig_stall(rig_stream());
    double *d = NULL;
    double sum = 0;
    assert_ok(weir_new(policy, &d, MIB));
    assert_ok(weir_fill(policy, d, MIB, 1));
    assert_ok(weir_reduce(policy, d, MIB, WEIR_PLUS, 0, &sum));
    rig_open(gate);
    return sum != MIB || *rig_finish();
}

static void *wait_for_the_device(void *status) {
    *(weir_status *)status = weir_device_wait(0);
    return NULL;
}

/* If the wait held up this thread, nobody would open the gate, and it would time out. */
static int work_beside_a_device_wait(bool preloads) {
    weir_policy policy = weir_exec_policy(rig_stream(), NULL);
    int *d = NULL;
    assert_ok(weir_new(policy, &d, 1000));
    assert_ok(preloads ? weir_preload(policy) : WEIR_OK);
    for (int round = 0; round < 20; round++) {
        rig_gate *gate = rig_stall(rig_stream());
        weir_status status = WEIR_DRIVER_ERROR;
        pthread_t waiter;
        assert_int_equal(pthread_create(&waiter, NULL, wait_for_the_device, &status), 0);
        usleep(10000);
        if (preloads) {
            assert_ok(weir_fill(policy, d, 1000, round));
        } else {
            rig_write(policy.stream, d, 1000, 1); /* The rig has loaded its own kernels. */
        }
        assert_ok(weir_delete(policy, d, 1000));
        assert_ok(weir_new(policy, &d, 1000));
        assert_int_not_equal(pthread_tryjoin_np(waiter, NULL), 0);
        rig_open(gate);
        pthread_join(waiter, NULL);
        assert_ok(status);
    }
    return *rig_finish() != 0;
}

static void start_the_context_through_weir(void) {
    weir_stream stream = NULL;
    assert_ok(weir_stream_create(&stream));
    assert_ok(weir_stream_destroy(stream));
}

static int first_device_wait_in_weirs_own_context(bool after_a_reset) {
    start_the_context_through_weir();
    if (after_a_reset) {
        assert_int_equal(cudaFree(NULL), cudaSuccess); /* The runtime takes up the context. */
        assert_int_equal(cudaDeviceReset(), cudaSuccess);
        start_the_context_through_weir();
    }
    assert_true(rig_start());
    return work_beside_a_device_wait(false);
}

static void export_behind_a_stall(int pipe_end) {
    weir_ipc_handle handle;
    int *d = NULL;
    weir_policy policy = weir_exec_policy_nosync(rig_start() ? rig_stream() : NULL, NULL);
    assert_ok(weir_new(policy, &d, 10));
    assert_ok(weir_preload(policy));
    assert_ok(weir_ipc_export(NULL, d, WEIR_SIZE_UNKNOWN, policy.stream, &handle));
    rig_stall(policy.stream);
    assert_ok(weir_fill(policy, d, 10, 1));
    assert_ok(weir_ipc_export(NULL, d, WEIR_SIZE_UNKNOWN, policy.stream, &handle));
    assert_int_equal(write(pipe_end, &handle, sizeof handle), sizeof handle);
    pause();
}

static int reduce_behind_a_dead_exporter(void) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t exporter = fork();
    if (exporter == 0) {
        export_behind_a_stall(ends[1]);
    }
    close(ends[1]);
    assert_true(rig_start());
    weir_policy policy = weir_exec_policy(rig_stream(), NULL);
    weir_ipc_handle handle;
    int *d = NULL;
    int sum = 0;
    assert_ok(weir_preload(policy));
    assert_int_equal(read(ends[0], &handle, sizeof handle), sizeof handle);
    assert_ok(weir_ipc_import(&handle, policy.stream, (void **)&d, NULL));
    kill(exporter, SIGKILL);
    assert_fails(weir_reduce(policy, d, 10, WEIR_PLUS, 0, &sum), WEIR_IO_ERROR, "exporter died");
    assert_fails(weir_stream_wait(policy.stream), WEIR_IO_ERROR, "exporter died");
    assert_ok(weir_stream_wait(rig_stream()));
    assert_fails(weir_ipc_verify(d), WEIR_IO_ERROR, "exporter died");
    assert_fails(weir_ipc_close(d), WEIR_IO_ERROR, "exporter died");
    assert_ok(weir_stream_wait(policy.stream));
    return 0;
}

static int release_after_a_last_reset(void) {
    weir_resource *pool = make_pool(0);
    void *ptr = must_alloc(pool, MIB, NULL);
    assert_ok(weir_free(pool, must_alloc(pool, MIB, NULL), MIB, NULL));
    assert_int_equal(cudaDeviceReset(), cudaSuccess);
    assert_ok(weir_free_sync(pool, ptr, MIB));
    assert_ok(weir_release(pool));
    assert_int_equal(cudaDeviceReset(), cudaSuccess);
    assert_ok(weir_free(NULL, must_alloc(NULL, 1, NULL), 1, NULL));
    return 0;
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "dead-exporter") == 0) {
        return reduce_behind_a_dead_exporter(); /* It forks, which must come before CUDA starts. */
    }
    if (strcmp(name, "own-start") == 0 || strcmp(name, "own-restart") == 0) {
        return first_device_wait_in_weirs_own_context(strcmp(name, "own-restart") == 0);
    }
    if (!rig_start()) {
        return EXIT_SKIPPED;
    }
    if (strcmp(name, "pending-error") == 0 || strcmp(name, "faulting-kernel") == 0) {
        return reduce_behind(*name == 'f');
    }
    if (strcmp(name, "device-wait") == 0) {
        return work_beside_a_device_wait(true);
    }
    if (strcmp(name, "preload") == 0) {
        return first_call_beside_a_spinning_kernel();
    }
    return strcmp(name, "reset") == 0 ? release_after_a_last_reset() : touch_a_block(name);
}
