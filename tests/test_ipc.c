/* Export and import. Both ends are in this process, where the rig sees the order of their work. */
#include <dirent.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/stacks.h"

static weir_ipc_handle must_export(weir_resource *r, void *ptr, size_t bytes, weir_stream stream) {
    weir_ipc_handle handle;
    assert_ok(weir_ipc_export(r, ptr, bytes, stream, &handle));
    return handle;
}

static void *must_import(weir_ipc_handle handle, weir_stream stream, size_t expected) {
    void *ptr = NULL;
    size_t bytes = 0;
    assert_ok(weir_ipc_import(&handle, stream, &ptr, &bytes));
    assert_int_equal(bytes, expected);
    return ptr;
}

/* It runs first: if frees left handles listed, later cases would search freed memory. */
TEST(a_handle_is_refused_once_its_block_is_freed) {
    weir_resource *pool = make_pool(GIB);
    void *p = must_alloc(pool, 100, NULL);
    weir_ipc_handle handle = must_export(pool, p, 100, NULL);
    void *q = must_import(handle, NULL, 100);
    assert_ok(weir_free(pool, p, 100, NULL));
    assert_fails(weir_ipc_import(&handle, NULL, &p, NULL), WEIR_INVALID_ARGUMENT, "has freed");
    assert_ok(weir_ipc_close(q));
    assert_ok(weir_trim(pool, 0));
    assert_fails(weir_ipc_import(&handle, NULL, &p, NULL), WEIR_INVALID_ARGUMENT, "has freed");
    weir_release(pool);
}

TEST(an_importer_follows_the_exporters_work) {
    const size_t sizes[] = {100, 5 * MIB, (70 * MIB) + 12};
    weir_resource *pool = stack_from("statistics pool");
    weir_stream streams[2] = {rig_stream(), rig_stream()};
    void *neighbour = must_alloc(pool, 3 * MIB, streams[0]);
    assert_ok(weir_ipc_check(pool));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        void *p = must_alloc(pool, sizes[i], streams[0]);
        rig_delay(streams[0]);
        rig_write(streams[0], p, sizes[i], 1);
        void *q =
            must_import(must_export(pool, p, WEIR_SIZE_UNKNOWN, streams[0]), streams[1], sizes[i]);
        assert_ptr_not_equal(p, q);
        rig_expect(streams[1], q, sizes[i], 1);
        rig_write(streams[1], q, sizes[i], 2);
        assert_ok(weir_ipc_verify(q));
        assert_ok(weir_ipc_close(q));
        assert_fails(weir_ipc_verify(q), WEIR_FOREIGN_POINTER, "not an open import");
        rig_expect(streams[0], p, sizes[i], 2);
        assert_ok(weir_free(pool, p, sizes[i], streams[0]));
        assert_no_faults();
    }
    assert_ok(weir_free(pool, neighbour, 3 * MIB, streams[0]));
    assert_ok(weir_trim(pool, 0));
    assert_int_equal(stats_of(pool).held_bytes, 0);
    destroy_streams(streams, 2);
    weir_release(pool);
}

TEST(a_second_export_keeps_the_order_of_the_first) {
    weir_resource *pool = make_pool(GIB);
    weir_stream streams[3] = {rig_stream(), rig_stream(), rig_stream()};
    char *p = must_alloc(pool, 9 * MIB, streams[0]);
    rig_delay(streams[0]);
    rig_write(streams[0], p + (5 * MIB), MIB, 1);
    weir_ipc_handle part = must_export(pool, p + (5 * MIB), MIB, streams[0]);
    weir_ipc_handle head = must_export(pool, p, 10, streams[1]);
    void *imports[] = {must_import(part, streams[2], MIB), must_import(head, streams[2], 10)};
    rig_expect(streams[2], imports[0], MIB, 1);
    assert_ok(weir_ipc_close(imports[0]));
    assert_ok(weir_ipc_close(imports[1]));
    assert_ok(weir_free(pool, p, 9 * MIB, streams[0]));
    destroy_streams(streams, 3);
    weir_release(pool);
}

TEST(a_freed_block_stays_out_of_use_until_each_importer_has_closed) {
    weir_resource *pool = make_pool(8 * MIB);
    void *p = must_alloc(pool, 8 * MIB, NULL);
    rig_write(NULL, p, 8 * MIB, 1);
    weir_ipc_handle handle = must_export(pool, p, 8 * MIB, NULL);
    void *imports[] = {must_import(handle, NULL, 8 * MIB), must_import(handle, NULL, 8 * MIB)};
    assert_ok(weir_free(pool, p, 8 * MIB, NULL));
    for (int i = 0; i < 2; i++) {
        assert_ok(weir_trim(pool, 0));
        assert_fails(weir_alloc(pool, 100, NULL, &p), WEIR_OUT_OF_MEMORY, "no room");
        rig_expect(NULL, imports[i], 8 * MIB, 1);
        assert_ok(weir_ipc_close(imports[i]));
    }
    assert_ok(weir_free(pool, must_alloc(pool, 8 * MIB, NULL), 8 * MIB, NULL));
    weir_release(pool);
}

TEST(an_import_outlives_the_pool_and_a_resize) {
    size_t room = device_free_bytes();
    weir_resource *pool = make_pool(GIB);
    void *p = must_alloc(pool, 20 * MIB, NULL);
    rig_write(NULL, p, 20 * MIB, 1);
    void *q = must_import(must_export(pool, p, 20 * MIB, NULL), NULL, 20 * MIB);
    assert_ok(weir_realloc(pool, &p, 20 * MIB, 50 * MIB, NULL));
    rig_write(NULL, p, 50 * MIB, 2);
    assert_ok(weir_free(pool, p, 50 * MIB, NULL));
    assert_ok(weir_release(pool));
    rig_expect(NULL, q, 20 * MIB, 1);
    assert_ok(weir_ipc_close(q));
    weir_release(make_pool(2 * MIB));
    assert_true(device_free_bytes() + (8 * MIB) >= room);
}

TEST(pages_stay_mapped_for_the_next_import_until_the_exporter_gives_them_back) {
    /* The last has more handles than one answer describes. */
    const size_t sizes[] = {1000, 40 * MIB, 300 * MIB};
    size_t room = device_free_bytes();
    weir_resource *pool = make_pool(GIB);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uintptr_t distance = 0;
        for (uint8_t round = 0; round < 4; round++) {
            char *p = must_alloc(pool, sizes[i], NULL);
            rig_write(NULL, p + sizes[i] - 1000, 1000, round);
            char *q = must_import(must_export(pool, p, sizes[i], NULL), NULL, sizes[i]);
            rig_expect(NULL, q + sizes[i] - 1000, 1000, round);
            distance = round % 2 ? distance : (uintptr_t)q - (uintptr_t)p;
            assert_int_equal((uintptr_t)q - (uintptr_t)p, distance);
            assert_ok(weir_ipc_close(q));
            assert_ok(weir_free(pool, p, sizes[i], NULL));
            assert_no_faults();
            /* After a trim the driver may give new memory the number of an old handle. */
            if (round % 2) {
                assert_ok(weir_trim(pool, 0));
                assert_true(device_free_bytes() + (8 * MIB) >= room);
            }
        }
    }
    weir_release(pool);
}

TEST(a_recall_spares_the_part_of_a_mapping_that_is_open) {
    weir_resource *pool = make_pool(GIB);
    void *whole = must_alloc(pool, 20 * MIB, NULL);
    assert_ok(
        weir_ipc_close(must_import(must_export(pool, whole, 20 * MIB, NULL), NULL, 20 * MIB)));
    assert_ok(weir_free(pool, whole, 20 * MIB, NULL));
    void *before = must_alloc(pool, 8 * MIB, NULL);
    void *p = must_alloc(pool, 4 * MIB, NULL);
    rig_write(NULL, p, 4 * MIB, 1);
    void *q = must_import(must_export(pool, p, 4 * MIB, NULL), NULL, 4 * MIB);
    assert_ok(weir_free(pool, before, 8 * MIB, NULL));
    assert_ok(weir_trim(pool, 0));
    assert_int_equal(stats_of(pool).held_bytes, 4 * MIB);
    rig_expect(NULL, q, 4 * MIB, 1);
    assert_ok(weir_ipc_close(q));
    assert_ok(weir_free(pool, p, 4 * MIB, NULL));
    weir_release(pool);
}

TEST(an_asynchronous_close_keeps_the_block_until_the_importers_work_has_ended) {
    weir_resource *pool = make_pool(8 * MIB);
    weir_stream streams[2] = {rig_stream(), rig_stream()};
    void *p = must_alloc(pool, 8 * MIB, streams[0]);
    rig_write(streams[0], p, 8 * MIB, 1);
    void *q = must_import(must_export(pool, p, 8 * MIB, streams[0]), streams[1], 8 * MIB);
    assert_ok(weir_free(pool, p, 8 * MIB, streams[0]));
    rig_delay(streams[1]);
    rig_expect(streams[1], q, 8 * MIB, 1);
    assert_ok(weir_ipc_close_async(q));
    assert_fails(weir_ipc_close_async(q), WEIR_FOREIGN_POINTER, "not an open import");
    p = must_alloc(pool, 8 * MIB, streams[0]);
    rig_write(streams[0], p, 8 * MIB, 2);
    assert_ok(weir_free(pool, p, 8 * MIB, streams[0]));
    destroy_streams(streams, 2);
    weir_release(pool);
}

static size_t open_descriptors(void) {
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder)) {
        count++;
    }
    assert_true(folder && closedir(folder) == 0);
    return count;
}

TEST(the_descriptors_of_imported_pages_are_few_and_soon_closed) {
    enum { BLOCKS = 60, SPARE = 8, MOST_POLLS = 10000 };
    weir_resource *pool = make_pool(GIB);
    void *blocks[BLOCKS];
    void *imports[BLOCKS];
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    size_t connected = 0;
    for (size_t i = 0; i < BLOCKS; i++) {
        blocks[i] = must_alloc(pool, 2 * MIB, NULL);
        imports[i] = must_import(must_export(pool, blocks[i], MIB, NULL), NULL, MIB);
        connected = i ? connected : open_descriptors();
        /* The exporter is in this process too, and a real driver opens files of its own. */
        if (i == 0 && !rig_is_gpu) {
            struct rlimit tight = {connected + SPARE, usual.rlim_max};
            assert_int_equal(setrlimit(RLIMIT_NOFILE, &tight), 0);
        }
    }
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    for (size_t i = 1; i < BLOCKS; i++) {
        assert_ok(weir_ipc_close(imports[i]));
        assert_ok(weir_free(pool, blocks[i], 2 * MIB, NULL));
    }
    assert_ok(weir_trim(pool, 0));
    void *large = must_alloc(pool, 200 * MIB, NULL);
    void *imported = must_import(must_export(pool, large, 200 * MIB, NULL), NULL, 200 * MIB);
    for (int i = 0; i < MOST_POLLS && open_descriptors() > connected + SPARE; i++) {
        usleep(1000);
    }
    assert_in_range(open_descriptors(), 1, connected + SPARE);
    assert_ok(weir_ipc_close(imported));
    assert_ok(weir_ipc_close(imports[0]));
    assert_ok(weir_free(pool, large, 200 * MIB, NULL));
    assert_ok(weir_free(pool, blocks[0], 2 * MIB, NULL));
    weir_release(pool);
}

TEST(many_imports_share_one_connection) {
    enum { BLOCKS = 100 };
    weir_resource *pool = make_pool(GIB);
    void *blocks[BLOCKS];
    void *imports[BLOCKS];
    size_t before = 0;
    for (size_t i = 0; i < BLOCKS; i++) {
        blocks[i] = must_alloc(pool, 1000, NULL);
        imports[i] = must_import(must_export(pool, blocks[i], 1000, NULL), NULL, 1000);
        before = i ? before : open_descriptors();
    }
    assert_in_range(open_descriptors(), 1, before + (BLOCKS / 4));
    for (size_t i = 0; i < BLOCKS; i++) {
        assert_ok(weir_ipc_close(imports[i]));
        assert_ok(weir_free(pool, blocks[i], 1000, NULL));
    }
    weir_release(pool);
}

TEST(the_query_names_the_stacks_that_cannot) {
    const char *texts[] = {"cuda", "async", "pool cuda", "pool pinned", "guard pool"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        weir_resource *r = stack_from(texts[i]);
        weir_ipc_handle handle;
        void *p = must_alloc(r, 100, NULL);
        assert_fails(weir_ipc_check(r), WEIR_UNSUPPORTED, "only a pool");
        assert_fails(weir_ipc_export(r, p, 100, NULL, &handle), WEIR_UNSUPPORTED, "only a pool");
        assert_ok(weir_free(r, p, 100, NULL));
        weir_release(r);
    }
}

TEST(bad_input_is_refused) {
    weir_resource *pool = make_pool(GIB);
    weir_stream stream = rig_stream();
    char *p = must_alloc(pool, 1000, stream);
    weir_ipc_handle handle;
    void *q = NULL;
    assert_fails(weir_ipc_export(pool, p + 1, 1000, stream, &handle), WEIR_WRONG_SIZE, "999");
    assert_fails(weir_ipc_export(pool, p, 0, stream, &handle), WEIR_INVALID_ARGUMENT, "0 bytes");
    assert_fails(weir_ipc_export(pool, (void *)&q, 1, stream, &handle), WEIR_FOREIGN_POINTER,
                 "live block");
    assert_fails(weir_ipc_import(&handle, stream, &q, NULL), WEIR_INVALID_ARGUMENT, "not a handle");
    assert_fails(weir_ipc_close(p), WEIR_FOREIGN_POINTER, "not an open import");

    weir_ipc_handle good = must_export(pool, p, 1000, stream);
    const struct {
        size_t byte;
        weir_status status;
        const char *words;
    } damage[] = {{10, WEIR_IO_ERROR, "cannot be reached"},
                  {20, WEIR_INVALID_ARGUMENT, "has freed"},
                  {36, WEIR_INVALID_ARGUMENT, "damaged"},
                  {43, WEIR_INVALID_ARGUMENT, "damaged"}};
    for (size_t i = 0; i < COUNT_OF(damage); i++) {
        handle = good;
        handle.bytes[damage[i].byte] ^= 8;
        assert_fails(weir_ipc_import(&handle, stream, &q, NULL), damage[i].status, damage[i].words);
    }

    rig_capture_begin(stream, RIG_GLOBAL);
    assert_fails(weir_ipc_export(pool, p, 1, stream, &handle), WEIR_CAPTURING, "capture");
    assert_fails(weir_ipc_import(&good, stream, &q, NULL), WEIR_CAPTURING, "capture");
    rig_graph_destroy(rig_capture_end(stream));
    assert_ok(weir_free(pool, p, 1000, stream));
    assert_ok(weir_trim(pool, 0));
    assert_int_equal(stats_of(pool).held_bytes, 0);
    rig_stream_destroy(stream);
    weir_release(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_handle_is_refused_once_its_block_is_freed),
        RIG_TEST(an_importer_follows_the_exporters_work),
        RIG_TEST(a_second_export_keeps_the_order_of_the_first),
        RIG_TEST(a_freed_block_stays_out_of_use_until_each_importer_has_closed),
        RIG_TEST(an_import_outlives_the_pool_and_a_resize),
        RIG_TEST(pages_stay_mapped_for_the_next_import_until_the_exporter_gives_them_back),
        RIG_TEST(a_recall_spares_the_part_of_a_mapping_that_is_open),
        RIG_TEST(an_asynchronous_close_keeps_the_block_until_the_importers_work_has_ended),
        RIG_TEST(the_descriptors_of_imported_pages_are_few_and_soon_closed),
        RIG_TEST(many_imports_share_one_connection),
        RIG_TEST(the_query_names_the_stacks_that_cannot),
        RIG_TEST(bad_input_is_refused),
    };
    return RUN_ON_RIG(tests);
}
