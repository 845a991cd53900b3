/** Stable merging, and the merge sort that serves comparators and small ranges. */
#ifndef WEIR_KERNELS_MERGE_CUH
#define WEIR_KERNELS_MERGE_CUH

#include "kernels/device/inputs.cuh"
#include "kernels/device/operators.cuh"

namespace weir {
namespace {

/** Two sorted ranges. Of equal elements, those of the first come first. */
template <class Pointer, class Index> struct two_ranges {
    Pointer x, y;
    Index x_count, y_count;

    WEIR_INLINE Index fewest(Index taken) const {
        return taken > y_count ? taken - y_count : 0;
    }

    template <class Less>
    WEIR_INLINE bool takes_more(Index from_x, Index taken, const Less &less) const {
        return !less(y[taken - 1 - from_x], x[from_x]);
    }

    /** How many of the first `taken` merged elements come from `x`. */
    template <class Less> WEIR_INLINE Index split(Index taken, const Less &less) const {
        Index low = fewest(taken);
        for (Index high = lesser(taken, x_count); low < high;) {
            Index middle = (low + high) / 2;
            bool more = takes_more(middle, taken, less);
            low = more ? middle + 1 : low;
            high = more ? high : middle;
        }
        return low;
    }

    /** The same, by a whole warp. */
    template <class Less> WEIR_INLINE Index split_together(Index taken, const Less &less) const {
        return first_failing(fewest(taken), lesser(taken, x_count),
                             [&](Index from_x) { return takes_more(from_x, taken, less); });
    }
};

/** A tile of keys, and values unless V is none, in shared memory. A thread has `items` in a row. */
template <class K, class V, class Less, unsigned items> struct sorter {
    static constexpr unsigned size = threads * items;
    /** A user's comparator may be no strict order, as `<` is not with NaN. */
    static constexpr bool distrusts = !same<Less, order<K>>;
    struct storage {
        K keys[size + 1];
        V values[is_array<V> ? size : 1];
        u16 first_x[distrusts ? threads : 1];
    };

    storage &shared;
    Less less;
    K keys[items];
    V values[items];

    WEIR_INLINE sorter(storage &shared, const arguments &a) : shared(shared), less(a) {
    }

    /** Loads `count` keys, the first `x_count` from `x` and the rest from `y`. `from` has x's
     * values. */
    template <class Pointer>
    WEIR_INLINE void fetch(Pointer x, Pointer y, const V *from, unsigned x_count, unsigned count) {
#pragma unroll
        for (unsigned j = 0; j < items; j++) {
            unsigned i = lesser(threadIdx.x + (j * threads), count - 1);
            keys[j] = (i < x_count ? x : y - x_count)[i];
            if constexpr (is_array<V>) {
                values[j] = (i < x_count ? from : from + (y - x) - x_count)[i];
            }
        }
        put(threadIdx.x, threads);
    }

    WEIR_INLINE void put(unsigned first, unsigned step) {
#pragma unroll
        for (unsigned j = 0; j < items; j++) {
            shared.keys[first + (j * step)] = keys[j];
            if constexpr (is_array<V>) {
                shared.values[first + (j * step)] = values[j];
            }
        }
        __syncthreads();
    }

    WEIR_INLINE void emit(const arguments &a, u64 start, unsigned count) const {
#pragma unroll
        for (unsigned j = 0; j < items; j++) {
            if (unsigned i = threadIdx.x + (j * threads); i < count) {
                static_cast<K *>(a.out[0])[start + i] = shared.keys[i];
                if constexpr (is_array<V>) {
                    static_cast<V *>(a.out[1])[start + i] = shared.values[i];
                }
            }
        }
    }

    WEIR_INLINE void take(unsigned j, unsigned i) {
        keys[j] = shared.keys[i];
        if constexpr (is_array<V>) {
            values[j] = shared.values[i];
        }
    }

    /**
     * Merges the tile's ranges [start, middle) and [middle, end), each thread its own items.
     * Without a strict order, threads' shares may overlap or leave gaps. The tile then stays as it
     * is.
     */
    WEIR_INLINE void merge(unsigned start, unsigned middle, unsigned end) {
        unsigned taken = lesser(threadIdx.x * items, end) - start;
        two_ranges<const K *, unsigned> both = {shared.keys + start, shared.keys + middle,
                                                middle - start, end - middle};
        unsigned x = start + both.split(taken, less);
        unsigned y = middle + taken - (x - start);
        if constexpr (distrusts) {
            shared.first_x[threadIdx.x] = x;
        }
        K x_key = shared.keys[x];
        K y_key = shared.keys[y];
#pragma unroll
        for (unsigned j = 0; j < items; j++) {
            bool from_y = y < end && (x >= middle || less(y_key, x_key));
            unsigned i = lesser(from_y ? y : x, size - 1);
            keys[j] = from_y ? y_key : x_key;
            if constexpr (is_array<V>) {
                values[j] = shared.values[i];
            }
            K next = shared.keys[i + 1];
            x_key = from_y ? x_key : next;
            y_key = from_y ? next : y_key;
            x += !from_y;
            y += from_y;
        }
        __syncthreads();
        if constexpr (distrusts) {
            bool has_next = (threadIdx.x + 1) * items < end;
            if (__syncthreads_or(has_next && shared.first_x[threadIdx.x + 1] != x)) {
                return;
            }
        }
        put(threadIdx.x * items, 1);
    }

    template <class T>
    static WEIR_INLINE void exchange(T (&array)[items], unsigned j, bool needed) {
        T low = needed ? array[j + 1] : array[j];
        array[j + 1] = needed ? array[j] : array[j + 1];
        array[j] = low;
    }

    WEIR_INLINE void sort(unsigned count) {
        unsigned mine = threadIdx.x * items;
#pragma unroll
        for (unsigned j = 0; j < items; j++) {
            take(j, mine + j);
        }
        /* Exchanges of neighbours keep equal keys in order. */
#pragma unroll 1
        for (unsigned round = 0; round < items; round += 2) {
#pragma unroll
            for (unsigned step = 0; step + 1 < items; step++) {
                unsigned j = 2 * step < items - 1 ? 2 * step : (2 * step) - (items - 2);
                bool needed = mine + j + 1 < count && less(keys[j + 1], keys[j]);
                exchange(keys, j, needed);
                if constexpr (is_array<V>) {
                    exchange(values, j, needed);
                }
            }
        }
        put(mine, 1);
#pragma unroll 1
        for (unsigned team = 1; team * items < count; team *= 2) {
            unsigned start = lesser((threadIdx.x & ~((2 * team) - 1)) * items, count);
            merge(start, lesser(start + (team * items), count),
                  lesser(start + (2 * team * items), count));
        }
    }
};

/**
 * Sorts a few keys in place, in out[0] with the values in out[1], by counting for each how many
 * come before it. A block places 32 keys. Several put them into the scratch arrays at in[], since
 * others may still be reading, and the last one copies those home.
 */
template <class K, class V, class Less> struct sort_by_counting {
    template <class T>
    static WEIR_INLINE void copy_home(void *to, const void *from, unsigned count) {
        constexpr unsigned length = run_for<T>();
        constexpr unsigned rows = 4;
        for (unsigned first = threadIdx.x * length; first < count;
             first += rows * threads * length) {
            weir::run<T, length> runs[rows];
            load<ending::ragged>(runs, from, first, threads * length, count);
#pragma unroll
            for (unsigned r = 0; r < rows; r++) {
                store(to, first + (r * threads * length), count, runs[r]);
            }
        }
    }

    static WEIR_INLINE void gather_all(const arguments &a, unsigned count, bool is_last) {
        __syncthreads();
        if (!is_last) {
            if (threadIdx.x == 0) {
                fence_device();
                slot<none>(a, blockIdx.x).put({});
            }
            return;
        }
        if (threadIdx.x < blockIdx.x) {
            slot<none>(a, threadIdx.x).await<true>();
        }
        __syncthreads();
        copy_home<K>(a.out[0], a.in[0], count);
        if constexpr (is_array<V>) {
            copy_home<V>(a.out[1], a.in[1], count);
        }
    }

    static WEIR_INLINE void run(const arguments &a) {
        using form = typename by_form<K, Less>::form;
        __shared__ form all[KERNEL_COUNTED_BYTES / sizeof(K)];
        __shared__ unsigned places[warp];
        const by_form<K, Less> less(a);
        auto count = static_cast<unsigned>(count_of(a));
        unsigned first = blockIdx.x * warp;
        if (first >= count) {
            return;
        }
        K *keys = static_cast<K *>(a.out[0]);
        V *values = static_cast<V *>(a.out[1]);
        unsigned index = lesser(first + lane(), count - 1);
        __shared__ K own_keys[warp];
        __shared__ V own_values[warp];
        if (threadIdx.x < warp) {
            places[lane()] = 0;
            own_keys[lane()] = keys[index];
            own_values[lane()] = load_one<V>(values, index)[0];
        }
#pragma unroll 8
        for (unsigned i = threadIdx.x; i < count; i += threads) {
            all[i] = less.form_of(keys[i]);
        }
        __syncthreads();

        form mine = all[index];
        unsigned before = 0;
        unsigned other = threadIdx.x / warp;
#pragma unroll 8
        for (; other < first; other += warps) {
            before += !less(mine, all[other]);
        }
        for (; other < lesser(first + warp, count); other += warps) {
            before +=
                other < index ? !less(mine, all[other]) : other > index && less(all[other], mine);
        }
#pragma unroll 8
        for (; other < count; other += warps) {
            before += static_cast<bool>(less(all[other], mine));
        }
        atomicAdd(&places[lane()], before);
        __syncthreads();
        bool is_alone = count <= warp;
        if (threadIdx.x < warp && first + lane() < count) {
            keys = is_alone ? keys : static_cast<K *>(const_cast<void *>(a.in[0]));
            keys[places[lane()]] = own_keys[lane()];
            if constexpr (is_array<V>) {
                values = is_alone ? values : static_cast<V *>(const_cast<void *>(a.in[1]));
                values[places[lane()]] = own_values[lane()];
            }
        }
        if (!is_alone) {
            gather_all(a, count, first + warp >= count);
        }
    }
};

/** Sorts each tile of in[0], with the values in in[1], into out[0] and out[1]. `items` is odd. */
template <class K, class V, class Less, unsigned items> struct sort_tiles {
    using tile = sorter<K, V, Less, items>;

    static WEIR_INLINE void run(const arguments &a) {
        __shared__ typename tile::storage shared;
        u64 start = static_cast<u64>(blockIdx.x) * tile::size;
        u64 count = count_of(a);
        if (start < count) {
            auto size = static_cast<unsigned>(lesser<u64>(count - start, tile::size));
            const K *keys = static_cast<const K *>(a.in[0]) + start;
            tile t(shared, a);
            t.fetch(keys, keys, static_cast<const V *>(a.in[1]) + (is_array<V> ? start : 0), size,
                    size);
            t.sort(size);
            t.emit(a, start, size);
        }
    }
};

/**
 * If numbers[0] is a width, merges each two neighbouring stretches of that many keys in in[0], with
 * the values in in[1]. If it is 0, merges in[0] with the numbers[1] keys at in[1].
 *
 * A block finds its own share, unless numbers[2] is where the other form has put them all.
 *
 * Without a strict order, blocks' shares may overlap or leave gaps, and the output lose elements.
 * A block that sees so leaves the address of its input in slot 0. No later pass writes there, and
 * the third form copies it to the output.
 */
template <class K, class V, class Less, unsigned items> struct merge {
    using tile = sorter<K, V, Less, items>;

    /* The ranges that give the output at `start`, and where their output begins. */
    static WEIR_INLINE auto ranges_at(const arguments &a, u64 count, u64 start, u64 &base) {
        auto keys = either_input<K>(a, false);
        using ranges = two_ranges<decltype(keys), u64>;
        u64 width = a.numbers[0];
        if (width == 0) {
            base = 0;
            return ranges{keys, either_input<K>(a, true), count, a.numbers[1]};
        }
        base = ((start / tile::size) & -(2 * width / tile::size)) * tile::size;
        u64 middle = lesser(base + width, count);
        return ranges{keys + base, keys + middle, middle - base,
                      lesser(middle + width, count) - middle};
    }

    static WEIR_INLINE const void *last_whole_input(const arguments &a) {
        const void *input = nullptr;
        return a.scratch && slot<const void *>(a, 0).peek(input) ? input : nullptr;
    }

    static WEIR_INLINE void restore(const arguments &a) {
        u64 count = count_of(a);
        u64 end = last_whole_input(a) == a.in[0] ? count + (a.numbers[0] ? 0 : a.numbers[1]) : 0;
#pragma unroll 1
        for (u64 i = grid_thread(); i < end; i += grid_threads()) {
            static_cast<K *>(a.out[0])[i] =
                either_input<K>(a, i >= count)[i < count ? i : i - count];
            if constexpr (is_array<V>) {
                static_cast<V *>(a.out[1])[i] = static_cast<const V *>(a.in[1])[i];
            }
        }
    }

    static WEIR_INLINE void run(const arguments &a) {
        __shared__ typename tile::storage shared;
        __shared__ u64 ends[2];
        if (tile::distrusts && (a.flags & KERNEL_RESTORE)) {
            restore(a);
            return;
        }
        tile t(shared, a);
        auto *splits = reinterpret_cast<u64 *>(a.numbers[2]);
        bool only_splits = a.flags & KERNEL_OTHER_FORM;
        u64 index = only_splits ? grid_thread() : blockIdx.x;
        u64 start = index * tile::size;
        u64 count = count_of(a);
        if (start >= count + (a.numbers[0] ? 0 : a.numbers[1])) {
            return;
        }
        u64 base = 0;
        auto both = ranges_at(a, count, start, base);
        u64 taken = start - base;
        if (only_splits) {
            splits[index] = both.split(taken, t.less);
            return;
        }
        u64 total = both.x_count + both.y_count;
        auto size = static_cast<unsigned>(lesser<u64>(total - taken, tile::size));
        if (unsigned end = threadIdx.x / warp; end < 2) {
            u64 here = taken + (end * size);
            u64 from_x = both.x_count;
            if (here < total) {
                from_x = splits ? splits[index + end] : both.split_together(here, t.less);
            }
            if (lane() == 0) {
                ends[end] = from_x;
            }
        }
        if constexpr (tile::distrusts) {
            if (__syncthreads_or(threadIdx.x == threads - 1 && last_whole_input(a) == a.out[0])) {
                return;
            }
            if (threadIdx.x == 0 && ends[1] - ends[0] > size) {
                slot<const void *>(a, 0).put(a.in[0]);
            }
        } else {
            __syncthreads();
        }
        /* Unsorted input gives a wrong order, but no access out of bounds. */
        u64 x_first = ends[0];
        auto x_count =
            static_cast<unsigned>(lesser<u64>(ends[1] > x_first ? ends[1] - x_first : 0, size));
        const V *values = static_cast<const V *>(a.in[1]) + (is_array<V> ? base + x_first : 0);
        t.fetch(both.x + x_first, both.y + (taken - x_first), values, x_count, size);
        t.merge(0, x_count, size);
        t.emit(a, start, size);
    }
};

template <class K>
constexpr unsigned sharing<merge<K, none, order<K>, 15>> = sizeof(K) <= 4 ? 6 : 1;

} // namespace
} // namespace weir

#endif
