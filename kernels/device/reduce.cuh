/**
 * Kernels that boil a range down. Which thread takes which element depends only on the count and
 * the grid, so floating-point results repeat.
 *
 * What is computed is a "part": it names its arrays A and B, its running `total` and its `result`,
 * and has add(), a call operator that joins totals, and finish().
 */
#ifndef WEIR_KERNELS_REDUCE_CUH
#define WEIR_KERNELS_REDUCE_CUH

#include "kernels/device/inputs.cuh"
#include "kernels/device/operators.cuh"

namespace weir {
namespace {

template <class First, class Second, class Total> struct part {
    using A = First;
    using B = Second;
    using total = Total;
    static constexpr unsigned length = run_for<A, B>();
    static constexpr unsigned rows = sizeof(A) + sizeof(B) > 64 ? 1 : KERNEL_STREAM_ROWS;

    /** Whether joining totals may round. It must then not care about elements' indices. */
    static constexpr bool rounds = false;

    /** Whether elements from this index on can still matter. */
    static WEIR_INLINE bool wants(const maybe<Total> & /*so_far*/, u64 /*index*/) {
        return true;
    }
};

/** Each block adds its share of the tiles, a thread a few runs at a time. */
template <class P, class X, class Y>
WEIR_INLINE maybe<typename P::total> fold_runs(const P &p, X x, Y y, u64 count) {
    maybe<typename P::total> total;
    u64 end = count / P::length * P::length;
    constexpr u64 stride = u64{threads} * P::length;
    u64 step = gridDim.x * stride * P::rows;
    for (u64 first = (blockIdx.x * stride * P::rows) + (threadIdx.x * P::length); first < end;
         first += step) {
        run<typename P::A, P::length> xs[P::rows];
        run<typename P::B, P::length> ys[P::rows];
        load<ending::whole_runs>(xs, x, first, stride, end);
        load<ending::whole_runs>(ys, y, first, stride, end);
#pragma unroll
        for (unsigned r = 0; r < P::rows; r++) {
            if (r == 0 || first + (r * stride) < end) {
                p.add(total, xs[r], ys[r], first + (r * stride));
            }
        }
        if (first + step < end && !p.wants(total, first)) {
            break;
        }
    }
    if (u64 i = end + grid_thread(); P::length > 1 && i < count) {
        p.add(total, load_one<typename P::A>(x, i), load_one<typename P::B>(y, i), i);
    }
    return total;
}

/**
 * The same for operators that read memory by themselves. Neighbouring lanes get neighbouring
 * elements, so that those reads coalesce, and a short range gives each thread only one.
 */
template <class P, class X, class Y>
WEIR_INLINE maybe<typename P::total> fold_singly(const P &p, X x, Y y, u64 count) {
    maybe<typename P::total> total;
    u64 step = grid_threads();
    u64 i = grid_thread();
    for (; P::rows > 1 && i + ((P::rows - 1) * step) < count; i += P::rows * step) {
        run<typename P::A, 1> xs[P::rows];
        run<typename P::B, 1> ys[P::rows];
#pragma unroll
        for (unsigned r = 0; r < P::rows; r++) {
            xs[r] = load_one<typename P::A>(x, i + (r * step));
            ys[r] = load_one<typename P::B>(y, i + (r * step));
        }
#pragma unroll
        for (unsigned r = 0; r < P::rows; r++) {
            p.add(total, xs[r], ys[r], i + (r * step));
        }
        if (!p.wants(total, i)) {
            return total;
        }
    }
#pragma unroll 1
    for (; i < count; i += step) {
        p.add(total, load_one<typename P::A>(x, i), load_one<typename P::B>(y, i), i);
    }
    return total;
}

/** This thread's share of the inputs. */
template <bool wide, class P>
WEIR_INLINE maybe<typename P::total> fold_inputs(const arguments &a, const P &p, u64 count) {
    auto from = [&](u64 first, u64 elements) {
        auto x = input<0, typename P::A>(a) + first;
        auto y = input<1, typename P::B>(a) + first;
        if constexpr (wide) {
            return fold_runs(p, x, y, elements);
        } else {
            return fold_singly(p, x, y, elements);
        }
    };
    if constexpr (P::rounds) { /* In pieces: a long running total loses what is added to it. */
        u64 piece = grid_threads() * P::rows * (wide ? P::length : 1) * 32;
        maybe<typename P::total> total;
#pragma unroll 1
        for (u64 done = 0; done < count; done += piece) {
            total = optional(p)(total, from(done, lesser(count - done, piece)));
        }
        return total;
    } else {
        return from(0, count);
    }
}

/** One launch: each block leaves its total in a slot, and the last one joins them. */
template <class P, bool wide = true> struct reduce {
    using T = typename P::total;

    static WEIR_INLINE void run(const arguments &a) {
        const P p(a);
        u64 count = count_of(a);
        constexpr u64 tile = u64{threads} * (wide ? P::rows : 1);
        u64 runs = wide ? count / P::length : count;
        auto last = static_cast<unsigned>(lesser<u64>(runs ? (runs - 1) / tile : 0, gridDim.x - 1));
        if (blockIdx.x > last) {
            return;
        }
        maybe<T> total = fold_block(fold_inputs<wide>(a, p, count), p);
        if (blockIdx.x < last) {
            if (threadIdx.x == 0) {
                slot<T>(a, blockIdx.x).put(total.value);
            }
            return;
        }
        if (last > 0) {
            maybe<T> others;
            for (unsigned block = threadIdx.x; block < last; block += threads) {
                others.append(slot<T>(a, block).await(), p);
            }
            __syncthreads();
            total.value = p(fold_block(others, p).value, total.value);
        }
        if (threadIdx.x == 0) {
            deliver(a, p.finish(total, count));
        }
    }
};

/** The part of reduce and transform_reduce: `op` over f(x, y), from the start in `value`. */
template <class A, class B, class F, class T, class Op> struct fold : part<A, B, T> {
    static constexpr bool rounds = is_float<T> || __is_class(T);
    const arguments &a;
    F f;
    Op op;

    WEIR_INLINE explicit fold(const arguments &a) : a(a), f(a), op(a) {
    }
    WEIR_INLINE T operator()(const T &x, const T &y) const {
        return static_cast<T>(op(x, y));
    }
    template <unsigned n>
    WEIR_INLINE void add(maybe<T> &total, const run<A, n> &x, const run<B, n> &y,
                         u64 /*first*/) const {
        if constexpr (sizeof(A) < 4 && same<F, identity> && same<Op, plus<u64>>) {
            int sum = 0; /* Enough for one run of narrow integers. */
#pragma unroll
            for (unsigned i = 0; i < n; i++) {
                A each = x[i];
                sum += each;
            }
            total.append(sum, op);
        } else {
            T sum = static_cast<T>(apply(f, x[0], y[0]));
#pragma unroll
            for (unsigned i = 1; i < n; i++) {
                sum = (*this)(sum, static_cast<T>(apply(f, x[i], y[i])));
            }
            total.append(sum, *this);
        }
    }
    WEIR_INLINE T finish(const maybe<T> &total, u64 /*count*/) const {
        return total.has ? (*this)(value_of<T>(a), total.value) : value_of<T>(a);
    }
};

template <class A, class Test> struct tally : part<A, none, u64> {
    Test test;

    WEIR_INLINE explicit tally(const arguments &a) : test(a) {
    }
    WEIR_INLINE u64 operator()(u64 x, u64 y) const {
        return x + y;
    }
    template <unsigned n>
    WEIR_INLINE void add(maybe<u64> &total, const run<A, n> &x, const run<none, n> & /*y*/,
                         u64 /*first*/) const {
        unsigned hits = 0;
        if constexpr (n == 16 && (same<Test, nonzero<u8>> || same<Test, equal_to_value<u8>>)) {
            u32 pattern = 0; /* Four bytes at a time. */
            if constexpr (same<Test, equal_to_value<u8>>) {
                pattern = test.value * 0x01010101U;
            }
#pragma unroll
            for (u32 bytes : x.words) {
                bytes ^= pattern;
                hits += __popc((((bytes & 0x7F7F7F7F) + 0x7F7F7F7F) | bytes) & 0x80808080);
            }
            hits = same<Test, nonzero<u8>> ? hits : n - hits;
        } else {
#pragma unroll
            for (unsigned i = 0; i < n; i++) {
                hits += static_cast<bool>(test(x[i]));
            }
        }
        total = {total.value + hits, true};
    }
    static WEIR_INLINE u64 finish(const maybe<u64> &total, u64 count) {
        return count ? total.value : 0;
    }
};

/**
 * With one array, the first index that passes the test. With two, whether every pair does.
 * A thread that finds one leaves it in a slot of its own, so that the others can stop.
 */
template <class A, class B, class Test> struct find : part<A, B, u64> {
    static constexpr u64 nowhere = ~u64{0};
    Test test;
    slot<u64> hint;
    bool shares;

    WEIR_INLINE explicit find(const arguments &a)
        : test(a), hint(a, gridDim.x - 1), shares(gridDim.x > 1) {
    }
    WEIR_INLINE u64 operator()(u64 x, u64 y) const {
        return lesser(x, y);
    }
    template <unsigned n>
    WEIR_INLINE void add(maybe<u64> &total, const run<A, n> &x, const run<B, n> &y,
                         u64 first) const {
        unsigned at = n;
#pragma unroll
        for (unsigned i = n; i-- > 0;) {
            at = static_cast<bool>(apply(test, x[i], y[i])) == same<B, none> ? i : at;
        }
        total.append(at < n ? first + at : nowhere, *this);
    }
    WEIR_INLINE bool wants(const maybe<u64> &so_far, u64 index) const {
        constexpr u64 tile = u64{threads} * find::rows * find::length;
        if (so_far.value != nowhere) {
            if (shares && lane() + 1 == __ffs(static_cast<int>(__activemask()))) {
                hint.put(so_far.value);
            }
            return false;
        }
        /* Looking costs a round trip, so it gets rarer as the search goes on. */
        auto round = static_cast<unsigned>(index / tile) / gridDim.x;
        u64 found = 0;
        return !shares || (round > 16 ? round % 16 : round & (round - 1)) || !hint.peek(found) ||
               found > index;
    }
    static WEIR_INLINE auto finish(const maybe<u64> &total, u64 count) {
        u64 index = total.has ? lesser(total.value, count) : count;
        return static_cast<either<same<B, none>, u64, bool>>(same<B, none> ? index
                                                                           : index == count);
    }
};

template <class T> struct placed {
    T value;
    u64 index;
};

/** The first element that no other comes before; in the other form, after. */
template <class A, class Less>
struct extreme : part<A, none, placed<typename by_form<A, Less>::form>> {
    using T = typename by_form<A, Less>::form;
    by_form<A, Less> less;
    bool greatest;

    WEIR_INLINE explicit extreme(const arguments &a)
        : less(a), greatest(a.flags & KERNEL_OTHER_FORM) {
    }
    /* The built-in order turns itself around. */
    WEIR_INLINE bool beats(const T &x, const T &y) const {
        return !same<Less, order<A>> && greatest ? less(y, x) : less(x, y);
    }
    WEIR_INLINE placed<T> operator()(const placed<T> &x, const placed<T> &y) const {
        bool y_wins = x.index < y.index ? beats(y.value, x.value) : !beats(x.value, y.value);
        return y_wins ? y : x;
    }
    template <unsigned n>
    WEIR_INLINE void add(maybe<placed<T>> &total, const run<A, n> &x, const run<none, n> & /*y*/,
                         u64 first) const {
        T best = less.form_of(x[0]);
#pragma unroll
        for (unsigned i = 1; i < n; i++) {
            T each = less.form_of(x[i]);
            best = beats(each, best) ? each : best;
        }
        if (!total.has || beats(best, total.value.value)) { /* That soon becomes rare. */
            unsigned at = n - 1;
#pragma unroll
            for (unsigned i = n - 1; i-- > 0;) {
                at = beats(best, less.form_of(x[i])) ? at : i;
            }
            total = {{best, first + at}, true};
        }
    }
    static WEIR_INLINE u64 finish(const maybe<placed<T>> &total, u64 count) {
        return count ? total.value.index : 0;
    }
};

template <class T> struct interval {
    T least, most;
};

/** `value` holds the result for an empty range. */
template <class T> struct span : part<T, none, interval<T>> {
    const arguments &a;

    WEIR_INLINE explicit span(const arguments &a) : a(a) {
    }
    WEIR_INLINE interval<T> operator()(const interval<T> &x, const interval<T> &y) const {
        return {compute(KERNEL_MIN, x.least, y.least), compute(KERNEL_MAX, x.most, y.most)};
    }
    template <unsigned n>
    WEIR_INLINE void add(maybe<interval<T>> &total, const run<T, n> &x, const run<none, n> & /*y*/,
                         u64 /*first*/) const {
        using wide = either<sizeof(T) < 4, either<is_float<T>, f32, int>, T>;
        wide least = +x[0];
        wide most = least;
#pragma unroll
        for (unsigned i = 1; i < n; i++) {
            least = compute<wide>(KERNEL_MIN, least, x[i]);
            most = compute<wide>(KERNEL_MAX, most, x[i]);
        }
        total.append({static_cast<T>(least), static_cast<T>(most)}, *this);
    }
    WEIR_INLINE interval<T> finish(const maybe<interval<T>> &total, u64 /*count*/) const {
        return total.has ? total.value : value_of<interval<T>>(a);
    }
};

} // namespace
} // namespace weir

#endif
