/*
 * Every algorithm with built-in operators against a plain loop, for one type. test_types.c includes
 * this once for each: T is the type, W the widest of its kind, and NAME(x) makes a name of its own.
 */

/* A cast that one type needs is idle for another, and C widens the small ones in every expression.
 */
// NOLINTBEGIN(readability-redundant-casting,bugprone-narrowing-conversions)

#define IS_FLOAT (WEIR_TYPE_OF((T *)0) >= WEIR_FLOAT)
#define TOP_BIT (UINT64_C(1) << ((8 * sizeof(T)) - 1))
#define IS_BOOL (WEIR_TYPE_OF((T *)0) == WEIR_BOOL)

/* Sums and products of these are exact in any order. */
static T *NAME(plain_values)(void) {
    T *values = host_array(T, now.count);
    for (size_t i = 0; i < now.count; i++) {
        uint64_t r = next_random(&now.seed);
        values[i] =
            IS_FLOAT || IS_BOOL ? (T)((int)(r % (IS_BOOL ? 2 : 7)) - (IS_BOOL ? 0 : 3)) : (T)r;
    }
    return values;
}

/* Stretches of equal values, some very long, with all the awkward ones. */
static T *NAME(awkward_values)(void) {
    static const double floats[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0, 1e-40, -1.5};
    static const uint64_t integers[] = {0, 0, 0, 1, TOP_BIT, TOP_BIT - 1, UINT64_MAX, UINT64_MAX};
    uint64_t stretch = (uint64_t[]){1, 2, 20, 30000}[below(4)];
    uint64_t rarity = below(2) ? 3 : (3 * now.count) + 1;
    T *values = host_array(T, now.count);
    for (size_t i = 0; i < now.count; i++) {
        uint64_t r = next_random(&now.seed);
        if (i > 0 && (uint32_t)r * stretch >> 32) {
            values[i] = values[i - 1];
        } else if (below(rarity) == 0) {
            values[i] = IS_FLOAT ? (T)floats[r >> 61] : (T)integers[r >> 61];
        } else {
            values[i] = IS_FLOAT ? (T)((double)(int32_t)(r >> 32) / 999)
                                 : (T)(IS_BOOL ? r >> 63 : next_random(&now.seed));
        }
    }
    return values;
}

static bool NAME(before)(T x, T y, bool descending) {
    T low = descending ? y : x;
    T high = descending ? x : y;
    return low < high || (isnan((double)high) && !isnan((double)low));
}

/* 0 is plus, 1 multiplies, 2 min, 3 max, and 4 minus, as in `arithmetic`. */
static W NAME(compute)(size_t operation, W x, W y) {
    if (operation == 2 || operation == 3) {
        bool x_is_less = x < y || (x == y && signbit((double)x));
        return isnan((double)x) || (!isnan((double)y) && x_is_less == (operation == 2)) ? x : y;
    }
    if (IS_FLOAT) {
        return (W[]){x + y, x * y, 0, 0, x - y}[operation];
    }
    return (W)(uint64_t[]){(uint64_t)x + (uint64_t)y, (uint64_t)x * (uint64_t)y, 0, 0,
                           (uint64_t)x - (uint64_t)y}[operation];
}

static bool NAME(same)(T x, T y) {
    return (x == y && signbit((double)x) == signbit((double)y)) ||
           (isnan((double)x) && isnan((double)y));
}

static void NAME(making)(void) {
    size_t n = now.count;
    T *x = NAME(plain_values)();
    T *y = NAME(plain_values)();
    T *want = host_array(T, n);
    T *in = upload(T, x, n);
    T *out = output(T, n);

    assert_ok(weir_sequence(now.policy, out, now.stated, 1, -3));
    for (size_t i = 0; i < n; i++) {
        want[i] =
            sizeof(T) == 4 && IS_FLOAT ? (T)(1.0F + ((float)i * -3.0F)) : (T)(1 - (3 * (int64_t)i));
    }
    expect(out, want, n);
    assert_ok(weir_fill(now.policy, out, now.stated, x[0]));
    for (size_t i = 0; i < n; i++) {
        want[i] = x[0];
    }
    expect(out, want, n);
    assert_ok(weir_copy(now.policy, in, now.stated, out));
    expect(out, x, n);

    for (size_t i = 0; i < n; i++) {
        want[i] = x[n - 1 - i];
    }
    assert_ok(weir_reverse(now.policy, in, now.stated, out));
    expect(out, want, n);
    assert_ok(weir_reverse(now.policy, out, now.stated, out));
    expect(out, x, n);

    int *narrow = host_array(int, n);
    size_t *wide = host_array(size_t, n);
    for (size_t i = 0; i < n; i++) {
        wide[i] = ((i * 7919) + 5) % n; /* A prime that divides no size. */
        narrow[i] = (int)wide[i];
        want[i] = x[wide[i]];
    }
    T *back = output(T, n);
    assert_ok(weir_gather(now.policy, in, upload(int, narrow, n), now.stated, out));
    expect(out, want, n);
    assert_ok(weir_scatter(now.policy, out, upload(size_t, wide, n), now.stated, back));
    expect(back, x, n);

    size_t operation = below(IS_BOOL ? 4 : 5);
    for (size_t i = 0; i < n; i++) {
        want[i] = (T)NAME(compute)(operation, x[i], y[i]);
    }
    out = below(2) ? in : out;
    assert_ok(
        weir_transform2(now.policy, in, upload(T, y, n), now.stated, out, arithmetic(operation)));
    expect(out, want, n);
}

/* Floating-point products of many values are exact only if the values are signs. */
static size_t NAME(pick_combiner)(T *values) {
    size_t operation = below(2) ? 0 : below(4);
    for (size_t i = 0; operation == 1 && i < now.count; i++) {
        values[i] = IS_FLOAT ? (T)(values[i] < 0 ? -1 : 1)
                             : (T)((uint64_t)values[i] | (IS_BOOL ? below(now.count) > 0 : 1));
    }
    return operation;
}

static void NAME(folding)(void) {
    size_t n = now.count;
    T *x = NAME(plain_values)();
    T *y = NAME(plain_values)();
    size_t operation = NAME(pick_combiner)(x);
    size_t transform = below(2) ? 1 : 2 + below(2);
    size_t then = below(2) ? 0 : 3;
    T *in = upload(T, x, n);
    W total = 1;
    W paired = 1;
    for (size_t i = 0; i < n; i++) {
        total = NAME(compute)(operation, total, x[i]);
        paired = NAME(compute)(then, paired, NAME(compute)(transform, x[i], y[i]));
    }
    T own = 0;
    W wide = 0;
    call_for(own, weir_reduce, in, now.stated, arithmetic(operation), 1);
    call_for(wide, weir_reduce, in, now.stated, arithmetic(operation), 1);
    assert_true(own == (T)total && wide == total);
    call_for(wide, weir_transform_reduce2, in, upload(T, y, n), now.stated, arithmetic(transform),
             arithmetic(then), 1);
    assert_true(wide == paired);

    size_t segments = now.policy.bound ? n : (n / (size_t[]){1, 30, 700, 50000}[below(4)]) + 1;
    unsigned *offsets = host_array(unsigned, segments + 1);
    W *totals = host_array(W, segments);
    for (size_t s = 0; s < segments; s++) {
        size_t length = s == segments / 2 ? n / 3 : below((n / segments) + 2);
        offsets[s + 1] = (unsigned)min_of(offsets[s] + length, n);
        totals[s] = 1;
        for (size_t i = offsets[s]; i < offsets[s + 1]; i++) {
            totals[s] = NAME(compute)(operation, totals[s], x[i]);
        }
    }
    W *out = output(W, segments);
    assert_ok(weir_segmented_reduce(now.policy, in, n, upload(unsigned, offsets, segments + 1),
                                    segments + now.stated - n, out, arithmetic(operation), 1));
    expect(out, totals, segments);
}

static void NAME(searching)(void) {
    size_t n = now.count;
    T *x = NAME(awkward_values)();
    T *in = upload(T, x, n);
    bool descending = below(2);
    T wanted = x[n / 2];
    size_t want[4] = {};
    T extremes[2] = {x[0], x[0]};
    bool reflexive = true;
    for (size_t i = 0; i < n; i++) {
        want[0] += x[i] == wanted;
        want[1] += x[i] != 0;
        want[2] = NAME(before)(x[i], x[want[2]], descending) ? i : want[2];
        want[3] = NAME(before)(x[want[3]], x[i], descending) ? i : want[3];
        extremes[0] = (T)NAME(compute)(2, extremes[0], x[i]);
        extremes[1] = (T)NAME(compute)(3, extremes[1], x[i]);
        reflexive &= !isnan((double)x[i]);
    }
    size_t got[4];
    call_for(got[0], weir_count, in, now.stated, wanted);
    call_for(got[1], weir_count_if, in, now.stated, WEIR_NONZERO);
    call_for(got[2], weir_min_element, in, now.stated, order(descending));
    call_for(got[3], weir_max_element, in, now.stated, order(descending));
    assert_memory_equal(got, want, sizeof want);

    T pair[2];
    assert_ok(weir_minmax(now.policy, in, now.stated, pair));
    assert_true(n ? NAME(same)(pair[0], extremes[0]) && NAME(same)(pair[1], extremes[1])
                  : pair[0] > pair[1]);
    for (size_t i = 0; i < 2; i++) {
        call_for(pair[i], weir_reduce, in, now.stated, arithmetic(2 + i), x[0]);
        assert_true(NAME(same)(pair[i], extremes[i]));
    }

    bool equal = false;
    call_for(equal, weir_equal, in, upload(T, x, n), now.stated, WEIR_EQUAL);
    assert_true(equal == reflexive);
    size_t first = below(3) ? below(n + 1) : n;
    T *sparse = host_array(T, n);
    for (size_t i = 0; i < n; i++) {
        sparse[i] = i == first || (i > first && i % 1000 == 0) ? 1 : (T)-0.0;
    }
    in = upload(T, sparse, n);
    call_for(got[0], weir_find_if, in, now.stated, WEIR_NONZERO);
    call_for(equal, weir_equal, in, upload(T, host_array(T, n), n), now.stated, WEIR_EQUAL);
    assert_true(got[0] == first && equal == (first == n));
}

static void NAME(counting)(void) {
    size_t n = now.count;
    T *x = NAME(awkward_values)();
    size_t bins = (size_t[]){1, 10, 256, 8192, 8193}[below(5)];
    /* Bounds at which the bins are exact in floating point too. */
    int64_t lower = (T)-1 < 0 ? -(int64_t)bins : 1;
    int64_t width = IS_FLOAT ? (int64_t)bins << below(12)
                             : (int64_t)(uint64_t[]){bins, 100, 1000003, INT64_MAX / 2}[below(4)];
    size_t *want = host_array(size_t, bins);
    for (size_t i = 0; i < n; i++) {
        long double offset = (long double)x[i] - (long double)lower;
        if (offset >= 0 && offset < (long double)width) {
            want[(size_t)((wide_product)(uint64_t)offset * bins / (uint64_t)width)]++;
        }
    }
    size_t *counts = output(size_t, bins);
    assert_ok(weir_histogram(now.policy, upload(T, x, n), now.stated, counts, bins, lower,
                             lower + width));
    expect(counts, want, bins);
}

static void NAME(scanning)(void) {
    size_t n = now.count;
    T *x = NAME(plain_values)();
    size_t operation = NAME(pick_combiner)(x);
    T *in = upload(T, x, n);
    T *own = host_array(T, n);
    W *wide = host_array(W, n + 1);
    wide[0] = 1;
    for (size_t i = 0; i < n; i++) {
        own[i] = i ? (T)NAME(compute)(operation, own[i - 1], x[i]) : x[0];
        wide[i + 1] = NAME(compute)(operation, wide[i], x[i]);
    }
    W *wide_out = output(W, n);
    assert_ok(weir_exclusive_scan(now.policy, in, now.stated, wide_out, arithmetic(operation), 1));
    expect(wide_out, wide, n);
    T *out = below(2) ? in : output(T, n);
    assert_ok(weir_inclusive_scan(now.policy, in, now.stated, out, arithmetic(operation)));
    expect(out, own, n);
}

// NOLINTBEGIN(bugprone-macro-parentheses): K and V are types.
#define CHECK_BY_KEY(K, keys, V, values, combine, op)                                            \
    do {                                                                                         \
        K *firsts = host_array(K, n);                                                            \
        V *running = host_array(V, n);                                                           \
        V *shifted = host_array(V, n);                                                           \
        V *totals = host_array(V, n);                                                            \
        size_t groups = 0;                                                                       \
        for (size_t i = 0; i < n; i++) {                                                         \
            bool head = i == 0 || keys[i - 1] != keys[i];                                        \
            firsts[groups] = keys[i];                                                            \
            groups += head;                                                                      \
            running[i] = totals[groups - 1] =                                                    \
                head ? values[i] : (V)combine(running[i - 1], values[i]);                        \
            shifted[i] = head ? 1 : (V)combine(shifted[i - 1], values[i - 1]);                   \
        }                                                                                        \
        K *d_keys = upload(K, keys, n);                                                          \
        V *d_values = upload(V, values, n);                                                      \
        K *keys_out = output(K, n);                                                              \
        V *out = output(V, n);                                                                   \
        size_t found = 0;                                                                        \
        call_for(found, weir_reduce_by_key, d_keys, d_values, now.stated, keys_out, out,         \
                 WEIR_EQUAL, op);                                                                \
        assert_int_equal(found, groups);                                                         \
        expect(keys_out, firsts, groups);                                                        \
        expect(out, totals, groups);                                                             \
        assert_ok(weir_inclusive_scan_by_key(now.policy, d_keys, d_values, now.stated, out,      \
                                             WEIR_EQUAL, op));                                   \
        expect(out, running, n);                                                                 \
        assert_ok(weir_exclusive_scan_by_key(now.policy, d_keys, d_values, now.stated, d_values, \
                                             WEIR_EQUAL, op, 1));                                \
        expect(d_values, shifted, n);                                                            \
    } while (0)
// NOLINTEND(bugprone-macro-parentheses)

static void NAME(by_key)(void) {
    size_t n = now.count;
    T *keys = NAME(awkward_values)();
    T *values = NAME(plain_values)();
    size_t operation = NAME(pick_combiner)(values);
#define COMBINE(x, y) NAME(compute)(operation, x, y)
#define ADD(x, y) ((x) + (y))
    if (below(2)) {
        CHECK_BY_KEY(T, keys, T, values, COMBINE, arithmetic(operation));
        return;
    }
    int *small = host_array(int, n);
    for (size_t i = 0; i < n; i++) {
        small[i] = (int)(i / 11 % 5);
    }
    if (below(2)) {
        CHECK_BY_KEY(T, keys, int, small, ADD, WEIR_PLUS);
    } else {
        CHECK_BY_KEY(int, small, T, values, COMBINE, arithmetic(operation));
    }
}

static void NAME(selecting)(void) {
    size_t n = now.count;
    T *x = NAME(awkward_values)();
    T *want = host_array(T, n);
    short *stencil = host_array(short, n);
    for (size_t i = 0; i < n; i++) {
        stencil[i] = (short)(below(3) * 256);
    }
    for (int form = 0; form < 6; form++) {
        size_t kept = 0;
        for (size_t i = 0; i < n; i++) {
            bool keeps[] = {x[i] != 0,  x[i] == 0,  x[i] != 0, i == 0 || x[i - 1] != x[i],
                            stencil[i], !stencil[i]};
            want[keeps[form] ? kept : n - 1 - (i - kept)] = x[i];
            kept += keeps[form];
        }
        T *in = upload(T, x, n);
        T *out = below(2) ? in : output(T, n);
        size_t found = SIZE_MAX;
        if (form == 0) {
            call_for(found, weir_copy_if, in, now.stated, out, WEIR_NONZERO);
        } else if (form == 1) {
            call_for(found, weir_remove_if, in, now.stated, out, WEIR_NONZERO);
        } else if (form == 2) {
            call_for(found, weir_partition, in, now.stated, out, WEIR_NONZERO);
        } else if (form == 3) {
            call_for(found, weir_unique, in, now.stated, out, WEIR_EQUAL);
        } else if (form == 4) {
            call_for(found, weir_copy_if_stencil, in, upload(short, stencil, n), now.stated, out,
                     WEIR_NONZERO);
        } else {
            call_for(found, weir_remove_if_stencil, in, upload(short, stencil, n), now.stated, out,
                     WEIR_NONZERO);
        }
        assert_int_equal(found, kept);
        if (form != 2) {
            memcpy(want + kept, x + kept, (n - kept) * sizeof(T));
        }
        expect(out, want, out == in || form == 2 ? n : kept);
    }
}

/* Checks a sort by where it says each key came from, and returns the sorted keys. */
static T *NAME(check_sorts)(const T *x, bool descending) {
    size_t n = now.count;
    T *keys = upload(T, x, n);
    unsigned *d_from = output(unsigned, n);
    assert_ok(weir_sequence(now.policy, d_from, now.stated, 0, 1));
    assert_ok(weir_sort_by_key(now.policy, keys, d_from, now.stated, order(descending)));
    unsigned *from = download(d_from, n);
    T *sorted = host_array(T, n);
    for (size_t i = 0; i < n; i++) {
        assert_true(from[i] < n);
        sorted[i] = x[from[i]];
        assert_true(i == 0 ||
                    (from[i - 1] < from[i] ? !NAME(before)(sorted[i], sorted[i - 1], descending)
                                           : NAME(before)(sorted[i - 1], sorted[i], descending)));
    }
    expect(keys, sorted, n);

    size_t k = (size_t[]){1, 10, 1000, (n / 20) + 1, n + 5}[below(5)];
    T *best = output(T, min_of(k, n));
    unsigned *places = output(unsigned, min_of(k, n));
    assert_ok(
        weir_top_k(now.policy, upload(T, x, n), now.stated, k, best, places, order(descending)));
    expect(best, sorted, min_of(k, n));
    expect(places, from, min_of(k, n));

    keys = upload(T, x, n);
    assert_ok(weir_sort(now.policy, keys, now.stated, order(descending)));
    expect(keys, sorted, n);
    T *values = upload(T, x, n);
    assert_ok(weir_sort_by_key(now.policy, upload(T, x, n), values, now.stated, order(descending)));
    expect(values, sorted, n);
    return sorted;
}

static void NAME(ordering)(void) {
    size_t n = now.count;
    bool descending = below(2);
    T *x = NAME(awkward_values)();
    T *sorted = NAME(check_sorts)(x, descending);

    size_t m = 0;
    T *some = host_array(T, n);
    for (size_t i = below(3); i < n; i += 1 + below(5)) {
        some[m++] =
            sorted[i] == 0 ? (T)-sorted[i] : sorted[i]; /* The other zero shows who comes first. */
    }
    T *merged = host_array(T, n + m);
    for (size_t a = 0, b = 0; a + b < n + m;) {
        bool from_b = b < m && (a == n || NAME(before)(some[b], sorted[a], descending));
        merged[a + b] = from_b ? some[b] : sorted[a];
        *(from_b ? &b : &a) += 1;
    }
    T *d_sorted = upload(T, sorted, n);
    T *d_some = upload(T, some, m);
    T *out = output(T, n + m);
    assert_ok(weir_merge(now.policy, d_sorted, now.stated, d_some, m, out, order(descending)));
    expect(out, merged, n + m);

    int *lower = host_array(int, n);
    size_t *upper = host_array(size_t, n);
    for (size_t i = 0, low = 0, high = 0; i < n; i++) {
        while (low < m && NAME(before)(some[low], sorted[i], descending)) {
            low++;
        }
        while (high < m && !NAME(before)(sorted[i], some[high], descending)) {
            high++;
        }
        lower[i] = (int)low;
        upper[i] = high;
    }
    int *d_lower = output(int, n);
    size_t *d_upper = output(size_t, n);
    assert_ok(
        weir_lower_bound(now.policy, d_some, m, d_sorted, now.stated, d_lower, order(descending)));
    assert_ok(
        weir_upper_bound(now.policy, d_some, m, d_sorted, now.stated, d_upper, order(descending)));
    expect(d_lower, lower, n);
    expect(d_upper, upper, n);
}

static const group NAME(groups)[GROUPS] = {NAME(making),    NAME(folding),  NAME(searching),
                                           NAME(counting),  NAME(scanning), NAME(by_key),
                                           NAME(selecting), NAME(ordering)};

// NOLINTEND(readability-redundant-casting,bugprone-narrowing-conversions)

#undef T
#undef W
#undef TYPE_NAME
