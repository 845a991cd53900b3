/**
 * Kernels in which an element's output depends on all before it: scans and selection.
 *
 * Each is one pass. A block takes a tile, a warp a stretch of it, and each of a thread's rows is a
 * run, so accesses are wide and adjacent. Tiles come in groups of 256. A tile adds up the totals of
 * those before it in its group, onto the prefix that the last tile of the group before has left.
 * That order is fixed, so floating-point results repeat, unlike those of a look-back.
 */
#ifndef WEIR_KERNELS_SCAN_CUH
#define WEIR_KERNELS_SCAN_CUH

#include "kernels/device/inputs.cuh"
#include "kernels/device/operators.cuh"

namespace weir {
namespace {

template <unsigned rows, unsigned length> struct tile {
    static constexpr unsigned size = threads * rows * length;
    static constexpr unsigned stride = warp * length;

    static WEIR_INLINE u64 start() {
        return static_cast<u64>(blockIdx.x) * size;
    }

    /** This thread's first element. */
    static WEIR_INLINE u64 first() {
        return start() + (threadIdx.x / warp * rows * stride) + (lane() * length);
    }

    /** A bit for each element of a row that lies before `count`. */
    static WEIR_INLINE unsigned valid(unsigned row, u64 count) {
        u64 at = first() + (row * stride);
        return at < count ? (1U << lesser<u64>(count - at, length)) - 1 : 0;
    }
};

/** Turns the totals of a thread's rows into what comes before each row within its warp. */
template <class T, unsigned rows> class tile_scan {
    T in_warp[rows];

  public:
    maybe<T> earlier_warps;
    T total;

    template <class Op> WEIR_INLINE tile_scan(const T (&row_totals)[rows], const Op &op) {
        __shared__ T of_warp[warps];
        T carry{};
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            T sum = row_totals[r];
#pragma unroll
            for (unsigned distance = 1; distance < warp; distance *= 2) {
                T below = from_lane_below(sum, distance);
                sum = lane() >= distance ? op(below, sum) : sum;
            }
            sum = r > 0 ? op(carry, sum) : sum;
            T below = from_lane_below(sum, 1);
            in_warp[r] = lane() > 0 ? below : carry;
            carry = shuffle(sum, [](u32 each) { return __shfl_sync(~0U, each, warp - 1); });
        }
        if (lane() == 0) {
            of_warp[threadIdx.x / warp] = carry;
        }
        __syncthreads();
        total = of_warp[0];
#pragma unroll
        for (unsigned i = 1; i < warps; i++) {
            if (i == threadIdx.x / warp) {
                earlier_warps = {total, true};
            }
            total = op(total, of_warp[i]);
        }
    }

    /** Puts what comes before the tile in front. */
    template <class Op> WEIR_INLINE void follow(maybe<T> prefix, const Op &op) {
        if (earlier_warps.has) {
            prefix.append(earlier_warps.value, op);
        }
        earlier_warps = prefix;
    }

    template <class Op> WEIR_INLINE maybe<T> before(unsigned row, const Op &op) const {
        maybe<T> prefix = earlier_warps;
        if (row > 0 || lane() > 0) {
            prefix.append(in_warp[row], op);
        }
        return prefix;
    }
};

WEIR_INLINE bool ends_group() {
    return blockIdx.x % threads == threads - 1;
}

/**
 * Folds the slots from the end of the group before up to this tile, which is not the first.
 * If it `acquires`, what those tiles did before they posted comes before what this one does next.
 */
template <class T, class Op>
WEIR_INLINE maybe<T> fold_group(const arguments &a, const Op &op, bool acquires = false) {
    unsigned source =
        (blockIdx.x < threads ? 0 : (blockIdx.x / threads * threads) - 1) + threadIdx.x;
    maybe<T> prefix;
    if (source < blockIdx.x) {
        const slot<T> theirs(a, source);
        prefix = {acquires ? theirs.template await<true>() : theirs.await(), true};
    }
    return fold_block(prefix, op);
}

template <class T> WEIR_INLINE void post_total(const arguments &a, const T &total) {
    if (threadIdx.x == 0 && !ends_group() && gridDim.x > 1) {
        slot<T>(a, blockIdx.x).put(total);
    }
}

/** The total of all earlier tiles. */
template <class T, class Op>
WEIR_INLINE maybe<T> await_earlier(const arguments &a, const T &total, const Op &op,
                                   bool acquires = false) {
    if (blockIdx.x == 0) {
        return {};
    }
    maybe<T> prefix = fold_group<T>(a, op, acquires);
    if (threadIdx.x == 0 && ends_group()) {
        if (acquires) {
            fence_device(); /* Passes it on to the next group. */
        }
        slot<T>(a, blockIdx.x).put(op(prefix.value, total));
    }
    return prefix;
}

/** An inclusive scan; in the other form, an exclusive one from the start in `value`. */
template <class In, class T, class Op, unsigned rows> struct scan {
    static constexpr unsigned length = run_for<In, T>();
    using tiles = tile<rows, length>;

    static WEIR_INLINE void run(const arguments &a) {
        const closed<T, Op> op(a);
        u64 count = count_of(a);
        if (tiles::start() >= count) {
            return;
        }
        weir::run<In, length> x[rows];
        load<ending::ragged>(x, input<0, In>(a), tiles::first(), tiles::stride, count);
        T totals[rows];
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            totals[r] = static_cast<T>(x[r][0]);
#pragma unroll
            for (unsigned i = 1; i < length; i++) {
                totals[r] = op(totals[r], static_cast<T>(x[r][i]));
            }
        }
        tile_scan<T, rows> scanned(totals, op);
        post_total(a, scanned.total);
        scanned.follow(await_earlier(a, scanned.total, op), op);
        bool exclusive = a.flags & KERNEL_OTHER_FORM;
        scanned.follow({value_of<T>(a), exclusive}, op);
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            const maybe<T> prefix = scanned.before(r, op);
            maybe<T> sum = prefix;
            maybe<T> in_row;
            weir::run<T, length> values;
#pragma unroll
            for (unsigned i = 0; i < length; i++) {
                T before = sum.value;
                if constexpr (is_float<T>) { /* One by one, a large prefix would swallow them. */
                    in_row.append(static_cast<T>(x[r][i]), op);
                    sum = prefix;
                    sum.append(in_row.value, op);
                } else {
                    sum.append(static_cast<T>(x[r][i]), op);
                }
                values.set(i, exclusive ? before : sum.value);
            }
            store_row(a.out[0], tiles::first() + (r * tiles::stride), count, values);
        }
    }
};

/* A marker gives a bit for each element of a row that it picks. */

template <class Test> struct passes {
    Test test;
    WEIR_INLINE explicit passes(const arguments &a) : test(a) {
    }
    template <class T, unsigned n, class Pointer>
    WEIR_INLINE unsigned operator()(const run<T, n> &x, Pointer /*array*/, u64 /*first*/,
                                    unsigned valid) const {
        unsigned marks = 0;
#pragma unroll
        for (unsigned i = 0; i < n; i++) {
            marks |= static_cast<unsigned>(static_cast<bool>(test(x[i]))) << i;
        }
        return marks & valid;
    }
};

/** Picks each element that differs from the one before it. */
template <class Equal> struct heads {
    Equal is_same;
    WEIR_INLINE explicit heads(const arguments &a) : is_same(a) {
    }
    template <class T, unsigned n, class Pointer>
    WEIR_INLINE unsigned operator()(const run<T, n> &x, Pointer array, u64 first,
                                    unsigned valid) const {
        T before = from_lane_below(x[n - 1], 1);
        if (lane() == 0 && valid && first > 0) {
            before = array[first - 1];
        }
        unsigned marks = first == 0 || !is_same(before, x[0]);
#pragma unroll
        for (unsigned i = 1; i < n; i++) {
            marks |= static_cast<unsigned>(!is_same(x[i - 1], x[i])) << i;
        }
        return marks & valid;
    }
};

template <class T> struct add {
    WEIR_INLINE T operator()(T x, T y) const {
        return x + y;
    }
};

/**
 * Copies the elements of in[0] that the marker picks in in[1], or in in[0] itself if S is none.
 * The other form copies the rest. A partition also puts the rest at the end, last first.
 * The output may be the input. A later tile writes over this one as soon as it has its total, so
 * that is then posted only once the tile is in shared memory.
 */
template <class T, class S, class Marker, unsigned rows> struct select {
    using E = typename weir::run<T, 1>::element;
    static constexpr unsigned length = run_for<E, S>();
    using tiles = tile<rows, length>;

    static WEIR_INLINE void mark(const arguments &a, u64 count,
                                 const weir::run<T, length> (&x)[rows], unsigned (&marks)[rows]) {
        const Marker marker(a);
        weir::run<S, length> stencil[rows];
        load<ending::ragged>(stencil, input<1, S>(a), tiles::first(), tiles::stride, count);
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            u64 first = tiles::first() + (r * tiles::stride);
            unsigned valid = tiles::valid(r, count);
            if constexpr (is_array<S>) {
                marks[r] = marker(stencil[r], input<1, S>(a), first, valid);
            } else {
                marks[r] = marker(x[r], input<0, T>(a), first, valid);
            }
            marks[r] ^= a.flags & KERNEL_OTHER_FORM ? valid : 0;
        }
    }

    static WEIR_INLINE void run(const arguments &a) {
        __shared__ E staged[tiles::size];
        u64 count = count_of(a);
        if (tiles::start() >= count) {
            if (blockIdx.x == 0 && threadIdx.x == 0) {
                deliver(a, u64{0});
            }
            return;
        }
        weir::run<T, length> x[rows];
        load<ending::ragged>(x, input<0, T>(a), tiles::first(), tiles::stride, count);
        unsigned marks[rows];
        unsigned hits[rows];
        mark(a, count, x, marks);
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            hits[r] = __popc(marks[r]);
        }
        tile_scan<unsigned, rows> scanned(hits, add<unsigned>{});
        bool in_place = (a.flags & KERNEL_IN_PLACE) && gridDim.x > 1;
        if (!in_place) {
            post_total<u64>(a, scanned.total);
        }
        bool partitions = (a.flags & KERNEL_PARTITION) && a.out[0];
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            unsigned rank = scanned.before(r, add<unsigned>{}).value;
            auto at = static_cast<unsigned>(tiles::first() - tiles::start()) + (r * tiles::stride);
#pragma unroll
            for (unsigned i = 0; i < length; i++) {
                bool picked = marks[r] >> i & 1;
                if (picked || partitions) {
                    staged[picked ? rank : scanned.total + at + i - rank] = x[r][i];
                }
                rank += picked;
            }
        }
        __syncthreads();
        if (in_place && threadIdx.x == 0) {
            fence_device();
            post_total<u64>(a, scanned.total);
        }
        maybe<u64> earlier = await_earlier<u64>(a, scanned.total, add<u64>{}, in_place);
        E *out = static_cast<E *>(a.out[0]);
        for (unsigned i = threadIdx.x; out && i < scanned.total; i += threads) {
            out[earlier.value + i] = staged[i];
        }
        auto size = static_cast<unsigned>(lesser<u64>(count - tiles::start(), tiles::size));
        E *back = out + (count - 1 - (tiles::start() - earlier.value)) + scanned.total;
        for (unsigned i = scanned.total + threadIdx.x; partitions && i < size; i += threads) {
            *(back - i) = staged[i];
        }
        if (threadIdx.x == 0 && tiles::start() + size == count) {
            deliver(a, earlier.value + scanned.total);
        }
    }
};

template <class In, class T, class Op>
constexpr unsigned sharing<scan<In, T, Op, 8>> = sizeof(T) <= 8 ? 4 : 0;
template <class T, class S, class Marker>
constexpr unsigned sharing<select<T, S, Marker, 8>> = sizeof(T) <= 8 && sizeof(S) <= 8 ? 4 : 0;

} // namespace
} // namespace weir

#endif
