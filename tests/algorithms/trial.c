#include "tests/algorithms/trial.h"

enum { GUARD = 64, POISON = 0xA5, MOST_ARRAYS = 256, SLACK = 5000 };

static const size_t sizes[] = {
    0, 1, 2, 17, 255, 1024, 1280, 1281, 2304, 2305, 3840, 3841, 4097, 8192, 8193, 16385, 33001,
    /* From here on the host back end would take long, and has no switches. */
    70001, 196608, 196609, 262145, 524289, 1081344, 1081345, 4300003};

trial now;

static weir_resource *pool;
static weir_resource *arrays; /* That pool, or one of pinned memory. */
static void *hosts[MOST_ARRAYS], *devices[MOST_ARRAYS];
static size_t host_count, device_count;

static weir_policy plainly(void) {
    return weir_exec_policy(now.policy.stream, pool);
}

void *host_bytes(size_t count, size_t size) {
    if (host_count >= MOST_ARRAYS) {
        abort();
    }
    hosts[host_count] = calloc(count + 1, size);
    return hosts[host_count++];
}

void *device_bytes(const void *from, size_t count, size_t extra, size_t size, size_t alignment) {
    assert_true(device_count < MOST_ARRAYS);
    size_t bytes = ((extra + now.stated - now.count) * size) + ((size_t)3 * GUARD) + 256;
    uint8_t *block = must_alloc(arrays, bytes, now.policy.stream);
    devices[device_count++] = block;
    assert_ok(weir_fill(plainly(), block, bytes, POISON));
    block += 256 + (now.aligned ? 0 : below(GUARD / alignment) * alignment);
    assert_ok(weir_copy(plainly(), (const uint8_t *)from, count * size, block));
    return block;
}

static void fail_at(const char *what, size_t index, const char *file, int line) {
    print_error("%s at %zu of %zu (stated %zu, %s, %s)\n", what, index, now.count, now.stated,
                now.aligned ? "aligned" : "unaligned", now.policy.nosync ? "no-sync" : "waiting");
    _fail(file, line);
}

void *download_at(const void *array, size_t count, size_t size, const char *file, int line) {
    size_t bytes = count * size;
    uint8_t *host = host_bytes(bytes + ((size_t)2 * GUARD), 1);
    const uint8_t *from = (const uint8_t *)array - GUARD;
    if (arrays == pool || now.policy.nosync) {
        assert_ok(weir_copy(plainly(), from, bytes + ((size_t)2 * GUARD), host));
    } else {
        /* A waiting call's writes must be there already. The last ones are the likeliest to lag. */
        size_t all = bytes + ((size_t)2 * GUARD);
        size_t tail = min_of(all, (size_t)4 * GUARD);
        memcpy(host + all - tail, from + all - tail, tail);
        memcpy(host, from, all - tail);
    }
    for (size_t i = 0; i < GUARD; i++) {
        if (host[i] != POISON || host[GUARD + bytes + i] != POISON) {
            fail_at("a byte outside the output was written", i, file, line);
        }
    }
    return host + GUARD;
}

void expect_at(const void *array, const void *expected, size_t count, size_t size, const char *file,
               int line) {
    const char *found = download_at(array, count, size, file, line);
    if (memcmp(found, expected, count * size) != 0) {
        size_t i = 0;
        while (found[i] == ((const char *)expected)[i]) {
            i++;
        }
        fail_at("a wrong element", i / size, file, line);
    }
    free(hosts[--host_count]);
}

static void end_trial(void) {
    while (host_count > 0) {
        free(hosts[--host_count]);
    }
    while (device_count > 0) {
        assert_ok(weir_free(arrays, devices[--device_count], WEIR_SIZE_UNKNOWN, now.policy.stream));
    }
}

static bool place_is(const char *name) {
    const char *place = getenv("WEIR_TEST_PLACE");
    return place && strcmp(place, name) == 0;
}

static void run_trial(void (*check)(void), weir_stream stream, size_t count, uint64_t seed) {
    end_trial();
    now = (trial){.count = count, .stated = count, .seed = seed};
    now.policy = below(2) ? weir_exec_policy(stream, pool) : weir_exec_policy_nosync(stream, pool);
    now.aligned = below(2);
    if (below(4) == 0) {
        now.policy = weir_bounded(now.policy, upload(size_t, &now.count, 1));
        now.stated += below(SLACK);
    }
    check();
}

void for_each_trial(void (*check)(void), size_t most) {
    static weir_stream stream;
    static uint64_t runs;
    if (!pool) {
        arrays = pool = make_pool(0);
        stream = place_is("green") ? rig_green_stream() : rig_stream();
        if (place_is("pinned")) {
            assert_ok(weir_pinned_create(NULL, &arrays));
            arrays = pool_over(arrays, 0);
        }
    }
    most = min_of(most, setting("WEIR_TEST_MOST", rig_is_gpu ? SIZE_MAX : 5000));
    for (size_t i = 0; i < COUNT_OF(sizes) && sizes[i] <= most; i++) {
        for (int turn = 0; turn < (rig_is_gpu && sizes[i] < 50000 ? 3 : 1); turn++) {
            uint64_t seed = (setting("WEIR_TEST_SEED", 1) << 32) + runs++;
            run_trial(check, stream, sizes[i], seed);
            /* Only a repeat can run in a crowd: loading a kernel waits for those that run. */
            if (place_is("crowded")) {
                rig_gate *crowd = rig_crowd(seed % 2 ? 2 : 100);
                run_trial(check, stream, sizes[i], seed);
                rig_open(crowd);
            }
        }
    }
    end_trial();
}
