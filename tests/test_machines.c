/* Machines and drivers unlike the usual one. Each test bends the checking driver's table. */
#include "src/driver/driver.h"
#include "tests/stacks.h"

static driver_table usual;

static int bend_driver(void **state) {
    (void)state;
    usual = weir_driver;
    return 0;
}

static int restore_driver(void **state) {
    weir_driver = usual;
    weir_driver_facts[0].rdma = false;
    weir_driver_facts[0].integrated = false;
    weir_driver_facts[0].shares_managed = true;
    weir_driver_facts[0].peers = 2;
    return rig_teardown(state);
}

#define MACHINE_TEST(name) cmocka_unit_test_setup_teardown(name, bend_driver, restore_driver)

static void use_a_block(weir_resource *r, size_t bytes) {
    void *ptr = must_alloc(r, bytes, NULL);
    rig_write(NULL, ptr, bytes, 1);
    assert_ok(weir_free(r, ptr, bytes, NULL));
}

static bool last_had_rdma;
static int refusals_left;

static weir_status create_noting_rdma(int device, size_t bytes, bool rdma, driver_pages *pages) {
    last_had_rdma = rdma;
    return usual.pages_create(device, bytes, rdma, pages);
}

static weir_status map_without_rdma(uintptr_t at, size_t bytes, driver_pages pages, uint64_t to) {
    return last_had_rdma && refusals_left-- > 0 ? FAIL(WEIR_DRIVER_ERROR, "device not ready")
                                                : usual.map(at, bytes, pages, to);
}

TEST(rdma_is_dropped_only_where_it_never_maps) {
    weir_driver.pages_create = create_noting_rdma;
    weir_driver.map = map_without_rdma;
    for (int always = 0; always < 2; always++) {
        weir_driver_facts[0].rdma = true;
        refusals_left = always ? 1000 : 2;
        weir_resource *pool = make_pool(0);
        use_a_block(pool, 100 * MIB);
        assert_int_equal(last_had_rdma, !always);
        assert_int_equal(weir_driver_facts[0].peers, 2);
        weir_release(pool);
    }
    assert_in_range(1000 - refusals_left, 1, 4);
}

static weir_status map_for_one_peer(uintptr_t at, size_t bytes, driver_pages pages, uint64_t to) {
    return __builtin_popcountll(to) > 2 ? FAIL(WEIR_DRIVER_ERROR, "too many peers")
                                        : usual.map(at, bytes, pages, to);
}

TEST(too_many_peers_leave_those_that_fit) {
    weir_driver.map = map_for_one_peer;
    weir_driver_facts[0].peers = 0xE;
    weir_resource *pool = make_pool(0);
    void *ptr = must_alloc(pool, 40 * MIB, NULL);
    assert_int_equal(weir_driver_facts[0].peers, 2);
    rig_set_device(1);
    rig_write(NULL, ptr, 40 * MIB, 1);
    rig_set_device(0);
    assert_no_faults();
    assert_ok(weir_free(pool, ptr, 40 * MIB, NULL));
    weir_release(pool);
}

static weir_status all_is_file_cache(int device, size_t *bytes) {
    (void)device;
    *bytes = MIB;
    return WEIR_OK;
}

TEST(an_integrated_gpu_has_what_the_host_can_reclaim) {
    weir_driver.free_bytes = all_is_file_cache;
    weir_resource *pool = make_pool(0);
    void *refused = NULL;
    assert_fails(weir_alloc(pool, 64 * MIB, NULL, &refused), WEIR_OUT_OF_MEMORY, "device has left");
    weir_driver_facts[0].integrated = true;
    use_a_block(pool, 64 * MIB);
    assert_true(device_free_bytes() >= 64 * MIB);
    weir_release(pool);
}

static weir_status alloc_unless_managed(int device, shared_kind kind, size_t bytes, void **ptr) {
    assert_int_not_equal(kind, SHARED_MANAGED);
    return usual.shared_alloc(device, kind, bytes, ptr);
}

TEST(without_concurrent_managed_access_the_cpu_gets_pinned_memory) {
    weir_driver_facts[0].shares_managed = false;
    weir_driver.shared_alloc = alloc_unless_managed;
    weir_resource *r = stack_from("prefetch pool managed");
    void *ptr = NULL;
    use_a_block(r, MIB);
    assert_ok(weir_alloc_sync(r, MIB, &ptr));
    assert_false(rig_was_prefetched(ptr, 1));
    assert_ok(weir_free_sync(r, ptr, MIB));
    weir_release(r);
}

static size_t addresses_left;

static weir_status reserve_few(size_t bytes, uintptr_t *address) {
    if (bytes > addresses_left) {
        return FAIL(WEIR_OUT_OF_MEMORY, "no addresses");
    }
    addresses_left -= bytes;
    return usual.reserve(bytes, address);
}

static void unreserve_few(uintptr_t address, size_t bytes) {
    addresses_left += bytes;
    usual.unreserve(address, bytes);
}

TEST(addresses_follow_the_need) {
    weir_driver.reserve = reserve_few;
    weir_driver.unreserve = unreserve_few;
    addresses_left = 3 * GIB;
    weir_resource *pool = make_pool(0);
    assert_int_equal(addresses_left, 3 * GIB);
    for (size_t bytes = 256; bytes <= GIB; bytes *= 4) {
        use_a_block(pool, bytes);
    }
    use_a_block(pool, 2800 * MIB);
    assert_ok(weir_trim(pool, 0));
    assert_int_equal(addresses_left, 3 * GIB);
    weir_release(pool);
}

static weir_status stream_needs_memory(int device, weir_stream *stream) {
    return device_free_bytes() < MIB ? FAIL(WEIR_OUT_OF_MEMORY, "no room for a stream")
                                     : usual.stream_create(device, stream);
}

static weir_status event_needs_memory(int device, driver_event *event) {
    return device_free_bytes() < MIB ? FAIL(WEIR_OUT_OF_MEMORY, "no room for an event")
                                     : usual.event_create(device, event);
}

TEST(idle_memory_makes_room_for_streams_and_events) {
    weir_driver.stream_create = stream_needs_memory;
    weir_driver.event_create = event_needs_memory;
    weir_resource *pool = make_pool(0);
    weir_stream stream = NULL;
    size_t all = device_free_bytes();
    void *ptr = must_alloc(pool, all, NULL);
    assert_fails(weir_stream_create(&stream), WEIR_OUT_OF_MEMORY, "no room for a stream");
    assert_ok(weir_free(pool, ptr, all, NULL));
    assert_ok(weir_stream_create(&stream));
    assert_ok(weir_free(pool, must_alloc(pool, all, NULL), all, NULL));
    assert_ok(weir_free(pool, must_alloc(pool, 1, stream), 1, stream));
    assert_ok(weir_stream_destroy(stream));
    weir_release(pool);
}

static struct {
    weir_resource *pool;
    weir_stream stream;
    weir_status status;
    bool is_running;
    size_t runs;
} bystander;

static void *make_calls_that_miss(void *unused) {
    void *ptr = NULL;
    size_t bytes = (2 + bystander.runs) * MIB;
    bystander.status |= weir_alloc(bystander.pool, bytes, bystander.stream, &ptr);
    bystander.status |= weir_record_stream(bystander.pool, ptr, NULL);
    bystander.status |= weir_free(bystander.pool, ptr, bytes, bystander.stream);
    bystander.status |= weir_get_stats(bystander.pool, &(weir_stats){});
    bystander.status |= weir_pool_check(bystander.pool);
    return unused;
}

/* With a lock of the pool held, this would never return. */
static void run_bystander(void) {
    if (!bystander.is_running) {
        bystander.is_running = true;
        run_in_thread(make_calls_that_miss, NULL);
        bystander.runs++;
        bystander.is_running = false;
    }
}

static weir_status slow_map(uintptr_t at, size_t bytes, driver_pages pages, uint64_t to) {
    run_bystander();
    return usual.map(at, bytes, pages, to);
}

static weir_status slow_unmap(uintptr_t at, size_t bytes) {
    run_bystander();
    return usual.unmap(at, bytes);
}

static weir_status slow_free_bytes(int device, size_t *bytes) {
    run_bystander();
    return usual.free_bytes(device, bytes);
}

TEST(other_threads_go_on_while_the_driver_maps) {
    bystander.pool = make_pool(0);
    bystander.stream = rig_stream();
    weir_driver.map = slow_map;
    weir_driver.unmap = slow_unmap;
    weir_driver.free_bytes = slow_free_bytes;
    void *ptr = must_alloc(bystander.pool, 100 * MIB, NULL);
    void *behind = must_alloc(bystander.pool, 40 * MIB, NULL);
    assert_ok(weir_realloc(bystander.pool, &ptr, 100 * MIB, 300 * MIB, NULL));
    assert_ok(weir_free(bystander.pool, ptr, 300 * MIB, NULL));
    assert_ok(weir_free(bystander.pool, behind, 40 * MIB, NULL));
    use_a_block(bystander.pool, GIB);
    assert_ok(weir_trim(bystander.pool, 0));
    weir_driver = usual;
    assert_ok(bystander.status);
    assert_true(bystander.runs > 20);
    rig_stream_destroy(bystander.stream);
    weir_release(bystander.pool);
}

static size_t handles, queries;

static weir_status counted_create(int device, size_t bytes, bool rdma, driver_pages *pages) {
    handles++;
    return usual.pages_create(device, bytes, rdma, pages);
}

static bool counted_query(driver_event event) {
    queries++;
    return usual.event_passed(event);
}

TEST(a_huge_block_takes_few_handles) {
    weir_driver.pages_create = counted_create;
    weir_resource *pool = make_pool(0);
    assert_ok(weir_free(pool, must_alloc(pool, 30 * GIB, NULL), 30 * GIB, NULL));
    assert_int_equal(handles, 240);
    weir_release(pool);
}

TEST(blocks_behind_a_stalled_stream_cost_few_queries_each) {
    enum { BLOCKS = 4000, STREAMS = 200 };
    weir_driver.event_passed = counted_query;
    for (size_t count = 1; count <= STREAMS; count *= STREAMS) {
        weir_resource *pool = make_pool(0);
        weir_stream sides[STREAMS];
        for (size_t i = 0; i < count; i++) {
            rig_stall(sides[i] = rig_stream());
        }
        queries = 0;
        for (size_t i = 0; i < BLOCKS; i++) {
            void *ptr = must_alloc(pool, 2 * MIB, NULL);
            assert_ok(weir_record_stream(pool, ptr, sides[i % count]));
            assert_ok(weir_free(pool, ptr, 2 * MIB, NULL));
        }
        assert_in_range(queries, 1, (count == 1 ? 4 : 40) * BLOCKS);
        assert_no_faults();
        destroy_streams(sides, count);
        weir_release(pool);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(rdma_is_dropped_only_where_it_never_maps),
        MACHINE_TEST(too_many_peers_leave_those_that_fit),
        MACHINE_TEST(an_integrated_gpu_has_what_the_host_can_reclaim),
        MACHINE_TEST(without_concurrent_managed_access_the_cpu_gets_pinned_memory),
        MACHINE_TEST(addresses_follow_the_need),
        MACHINE_TEST(idle_memory_makes_room_for_streams_and_events),
        MACHINE_TEST(other_threads_go_on_while_the_driver_maps),
        MACHINE_TEST(a_huge_block_takes_few_handles),
        MACHINE_TEST(blocks_behind_a_stalled_stream_cost_few_queries_each),
    };
    return RUN_ON_RIG(tests);
}
