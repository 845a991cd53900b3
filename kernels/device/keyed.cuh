/** Work on the values in in[1], within each stretch of equal keys in in[0], on scan.cuh's tiles. */
#ifndef WEIR_KERNELS_KEYED_CUH
#define WEIR_KERNELS_KEYED_CUH

#include "kernels/device/scan.cuh"

namespace weir {
namespace {

/** The total since the last head, and how many heads there were. */
template <class T, class Count> struct keyed {
    T value;
    Count heads;
};

template <class T, class Op> struct restarting {
    closed<T, Op> op;
    template <class Count>
    WEIR_INLINE keyed<T, Count> operator()(const keyed<T, Count> &x,
                                           const keyed<T, Count> &y) const {
        return {y.heads ? y.value : op(x.value, y.value), x.heads + y.heads};
    }
};

/** A thread's values, which of them start a stretch, and each row's total. */
template <class K, class T, unsigned rows, bool reduces> struct keyed_rows {
    static constexpr unsigned length =
        KERNEL_KEYED_RUN(sizeof(K) > sizeof(T) ? sizeof(K) : sizeof(T), reduces);
    using tiles = tile<rows, length>;

    run<T, length> x[rows];
    unsigned marks[rows];
    keyed<T, u32> totals[rows];

    WEIR_INLINE keyed<T, u32> at(unsigned row, unsigned i) const {
        return {x[row][i], marks[row] >> i & 1};
    }

    template <class Marker, class Join>
    WEIR_INLINE keyed_rows(const arguments &a, u64 count, const Marker &marker, const Join &join) {
        run<K, length> keys[rows];
        load<ending::ragged>(keys, input<0, K>(a), tiles::first(), tiles::stride, count);
        load<ending::ragged>(x, input<1, T>(a), tiles::first(), tiles::stride, count);
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            marks[r] = marker(keys[r], input<0, K>(a), tiles::first() + (r * tiles::stride),
                              tiles::valid(r, count));
            totals[r] = at(r, 0);
#pragma unroll
            for (unsigned i = 1; i < length; i++) {
                totals[r] = join(totals[r], at(r, i));
            }
        }
    }
};

/** Scans the values into out[1]; in the other form, exclusively. */
template <class K, class Equal, class T, class Op, unsigned rows> struct scan_by_key {
    using own_rows = keyed_rows<K, T, rows, false>;
    using tiles = typename own_rows::tiles;
    using local = keyed<T, u32>;

    /** Most stretches are short. Then the tile before has a head, and no other one matters. */
    template <class Join>
    static WEIR_INLINE maybe<local> earlier(const arguments &a, local total, const Join &join) {
        __shared__ local nearest;
        total.heads = total.heads > 0;
        if (threadIdx.x == 0 && gridDim.x > 1) {
            if (total.heads || !ends_group()) {
                slot<local>(a, blockIdx.x).put(total);
            }
            if (blockIdx.x > 0) {
                nearest = slot<local>(a, blockIdx.x - 1).await();
            }
        }
        if (blockIdx.x == 0) {
            return {};
        }
        __syncthreads();
        maybe<local> prefix =
            nearest.heads ? maybe<local>{nearest, true} : fold_group<local>(a, join);
        if (threadIdx.x == 0 && ends_group() && !total.heads) {
            slot<local>(a, blockIdx.x).put({join(prefix.value, total).value, 1});
        }
        return prefix;
    }

    static WEIR_INLINE void run(const arguments &a) {
        const restarting<T, Op> join{closed<T, Op>(a)};
        u64 count = count_of(a);
        if (tiles::start() >= count) {
            return;
        }
        const own_rows own(a, count, heads<Equal>(a), join);
        tile_scan<local, rows> scanned(own.totals, join);
        scanned.follow(earlier(a, scanned.total, join), join);
        bool exclusive = a.flags & KERNEL_OTHER_FORM;
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            const local prefix = scanned.before(r, join).value;
            local sum = prefix;
            local in_row = own.at(r, 0);
            weir::run<T, own_rows::length> values;
#pragma unroll
            for (unsigned i = 0; i < own_rows::length; i++) {
                T before = sum.value;
                if constexpr (is_float<T>) { /* As in a plain scan. */
                    in_row = i > 0 ? join(in_row, own.at(r, i)) : in_row;
                    sum = join(prefix, in_row);
                } else {
                    sum = join(sum, own.at(r, i));
                }
                before = own.at(r, i).heads || !exclusive ? value_of<T>(a)
                                                          : join.op(value_of<T>(a), before);
                values.set(i, exclusive ? before : sum.value);
            }
            store_row(a.out[1], tiles::first() + (r * tiles::stride), count, values);
        }
    }
};

/**
 * Gives each stretch's key in out[0], and its total in out[1]. A head ends the stretch before it,
 * so it yields that total and its own key. Both pass through shared memory, to be stored side by
 * side.
 */
template <class K, class Equal, class T, class Op, unsigned rows> struct reduce_by_key {
    using own_rows = keyed_rows<K, T, rows, true>;
    using tiles = typename own_rows::tiles;
    using local = keyed<T, u32>;

    struct staging {
        T totals[tiles::size];
        u16 places[tiles::size];
        local last; /**< Up to the range's last element, in the tile that has it. */
    };

    /** The totals lack what earlier tiles hold. */
    template <class Join>
    static WEIR_INLINE void stage(staging &staged, const own_rows &own,
                                  const tile_scan<local, rows> &scanned, u64 count,
                                  const Join &join) {
        auto left = static_cast<unsigned>(lesser<u64>(count - tiles::start(), tiles::size + 1));
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            maybe<local> sum = scanned.before(r, join);
            auto place =
                static_cast<unsigned>(tiles::first() - tiles::start()) + (r * tiles::stride);
#pragma unroll
            for (unsigned i = 0; i < own_rows::length; i++) {
                if (own.at(r, i).heads) {
                    staged.totals[sum.value.heads] = sum.value.value;
                    staged.places[sum.value.heads] = place + i;
                }
                if (i == 0) {
                    sum.append(own.at(r, i), join);
                } else {
                    sum.value = join(sum.value, own.at(r, i));
                }
                if (place + i + 1 == left) {
                    staged.last = sum.value;
                }
            }
        }
        __syncthreads();
    }

    /** The keys are read again, several at once, since no store may come between those reads. */
    static WEIR_INLINE void write_keys(const arguments &a, const staging &staged, unsigned heads,
                                       u64 earlier) {
        constexpr unsigned together = sizeof(K) <= 8 ? 4 : 1;
        for (unsigned first = threadIdx.x; first < heads; first += together * threads) {
            K keys[together];
#pragma unroll
            for (unsigned r = 0; r < together; r++) {
                unsigned i = lesser(first + (r * threads), heads - 1);
                keys[r] = input<0, K>(a)[tiles::start() + staged.places[i]];
            }
#pragma unroll
            for (unsigned r = 0; r < together; r++) {
                if (unsigned i = first + (r * threads); i < heads) {
                    static_cast<K *>(a.out[0])[earlier + i] = keys[r];
                }
            }
        }
    }

    static WEIR_INLINE void run(const arguments &a) {
        __shared__ staging staged;
        const restarting<T, Op> join{closed<T, Op>(a)};
        u64 count = count_of(a);
        if (tiles::start() >= count) {
            if (blockIdx.x == 0 && threadIdx.x == 0) {
                deliver(a, u64{0});
            }
            return;
        }
        const own_rows own(a, count, heads<Equal>(a), join);
        const tile_scan<local, rows> scanned(own.totals, join);
        const keyed<T, u64> total = {scanned.total.value, scanned.total.heads};
        post_total(a, total);
        stage(staged, own, scanned, count, join);
        const keyed<T, u64> earlier = await_earlier(a, total, join).value;
        if (a.out[0]) {
            write_keys(a, staged, scanned.total.heads, earlier.heads);
        }
        for (unsigned i = threadIdx.x; i < scanned.total.heads; i += threads) {
            u64 head = earlier.heads + i;
            unsigned place = staged.places[i];
            T ended = place > 0 ? staged.totals[i] : earlier.value;
            if (head > 0 && a.out[1]) {
                static_cast<T *>(a.out[1])[head - 1] =
                    i == 0 && place > 0 ? join.op(earlier.value, ended) : ended;
            }
        }
        if (threadIdx.x == 0 && count - tiles::start() <= tiles::size) {
            keyed<T, u64> all = join(earlier, keyed<T, u64>{staged.last.value, staged.last.heads});
            if (a.out[1]) {
                static_cast<T *>(a.out[1])[all.heads - 1] = all.value;
            }
            deliver(a, all.heads);
        }
    }
};

template <class K, class Equal, class T, class Op, unsigned rows>
constexpr unsigned sharing<scan_by_key<K, Equal, T, Op, rows>> = sizeof(K) > 8 || sizeof(T) > 8 ? 0
                                                                 : sizeof(K) == 4 && sizeof(T) == 4
                                                                     ? 4
                                                                     : 3;
template <class K, class Equal, class T, class Op, unsigned rows>
constexpr unsigned sharing<reduce_by_key<K, Equal, T, Op, rows>> = sizeof(K) > 8 || sizeof(T) > 8
                                                                       ? 0
                                                                   : sizeof(T) <= 4 ? 4
                                                                                    : 3;

} // namespace
} // namespace weir

#endif
