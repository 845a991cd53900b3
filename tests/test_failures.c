/* The Nth driver, upstream or malloc call fails, for every N. The checking driver alone can do
 * this. */
#include "tests/stacks.h"

/* A call may fail once, with a sentence, and must then work when it is made again. */
#define RETRY(call)                                                \
    do {                                                           \
        weir_fail(WEIR_OK, "%s", "");                              \
        if ((call) != WEIR_OK) {                                   \
            assert_true(rig_stop_failing() && *weir_last_error()); \
            assert_ok(call);                                       \
        }                                                          \
    } while (0)

static void resize_past_a_neighbour(weir_resource *r, weir_stream stream) {
    void *ptr = NULL;
    void *neighbour = NULL;
    RETRY(weir_alloc(r, 11 * MIB, stream, &ptr));
    RETRY(weir_alloc(r, 5 * MIB, stream, &neighbour));
    rig_write(stream, ptr, 11 * MIB, 5);
    RETRY(weir_realloc(r, &ptr, 11 * MIB, 14 * MIB, stream));
    rig_expect(stream, ptr, 11 * MIB, 5);
    RETRY(weir_free(r, ptr, 14 * MIB, stream));
    RETRY(weir_free(r, neighbour, 5 * MIB, stream));
}

static void share_between_streams(weir_resource *r, weir_stream a, weir_stream b) {
    void *ptr = NULL;
    void *idle = NULL;
    RETRY(weir_alloc(r, 3 * MIB, a, &ptr));
    rig_write(a, ptr, 3 * MIB, 1);
    rig_follow(b, a);
    RETRY(weir_record_stream(r, ptr, b));
    rig_expect(b, ptr, 3 * MIB, 1);
    RETRY(weir_free(r, ptr, 3 * MIB, a));
    RETRY(weir_alloc_aligned_sync(r, 100, 4096, &idle));
    RETRY(weir_alloc(r, 3 * MIB, a, &ptr));
    rig_write(a, ptr, 3 * MIB, 2);
    rig_follow(b, a);
    RETRY(weir_free(r, ptr, 3 * MIB, b));
    RETRY(weir_free_sync(r, idle, 100));
}

static void capture(weir_resource *r, weir_stream stream) {
    void *ptr = NULL;
    rig_capture_begin(stream, RIG_GLOBAL);
    RETRY(weir_alloc(r, MIB, stream, &ptr));
    rig_write(stream, ptr, MIB, 3);
    rig_graph *graph = rig_capture_end(stream);
    rig_launch(graph, stream);
    RETRY(weir_free(r, ptr, MIB, stream));
    rig_graph_destroy(graph);
}

static void export_and_import(weir_resource *r, weir_stream a, weir_stream b) {
    void *ptr = NULL;
    void *imported = NULL;
    weir_ipc_handle handle;
    RETRY(weir_alloc(r, 3 * MIB, a, &ptr));
    rig_write(a, ptr, 3 * MIB, 4);
    RETRY(weir_ipc_export(r, ptr, 3 * MIB, a, &handle));
    RETRY(weir_ipc_import(&handle, b, &imported, NULL));
    RETRY(weir_free_on_origin(r, ptr, 3 * MIB, b));
    rig_expect(b, imported, 3 * MIB, 4);
    RETRY(weir_ipc_close(imported));
}

static void scenario(const stack_recipe *recipe, weir_stream a, weir_stream b) {
    weir_resource *r = NULL;
    RETRY(stack_create(recipe, &r));
    share_between_streams(r, a, b);
    if (!(recipe->traits & FILLS_ON_CPU)) { /* Its large blocks would take most of the time. */
        resize_past_a_neighbour(r, a);
    }
    if (recipe->traits & CAPTURES) {
        capture(r, b);
    }
    if (weir_ipc_check(r) == WEIR_OK) {
        export_and_import(r, a, b);
    }
    RETRY(weir_trim(r, 4 * MIB));
    assert_int_equal(stats_of(r).live_bytes, 0);
    weir_release(r);
}

TEST(every_call_may_fail) {
    unsigned n = 0;
    weir_stream first = rig_stream();
    scenario(*state, first, first); /* A first export makes what the process then keeps. */
    rig_stream_destroy(first);
    weir_release(make_pool(2 * MIB));
    for (bool failed = true; failed;) {
        weir_stream a = rig_stream();
        weir_stream b = rig_stream();
        size_t objects = rig_driver_objects();
        size_t host_bytes = rig_host_bytes();
        rig_fail_call(++n);
        scenario(*state, a, b);
        failed = rig_stop_failing();
        /* A pool that could not be destroyed goes at the next chance. */
        weir_release(make_pool(2 * MIB));
        assert_no_faults();
        assert_int_equal(rig_driver_objects(), objects);
        assert_int_equal(rig_host_bytes(), host_bytes);
        rig_stream_destroy(a);
        rig_stream_destroy(b);
    }
    assert_true(n > 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_call_may_fail),
    };
    return run_on_every_stack(tests, COUNT_OF(tests));
}
