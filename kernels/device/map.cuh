/** Kernels in which each element of the output depends on no other. */
#ifndef WEIR_KERNELS_MAP_CUH
#define WEIR_KERNELS_MAP_CUH

#include "kernels/device/inputs.cuh"
#include "kernels/device/operators.cuh"

namespace weir {
namespace {

/** A range as a ragged head, whole runs that are aligned in `out`, and a ragged tail. */
template <class T, unsigned length> struct layout {
    u64 head, end;

    WEIR_INLINE layout(const void *out, u64 count) {
        head =
            lesser(is_array<T> ? -reinterpret_cast<u64>(out) % (length * sizeof(T)) / sizeof(T) : 0,
                   count);
        head = (sizeof(T) & (sizeof(T) - 1)) ? 0 : head;
        end = head + ((count - head) / length * length);
    }

    /** The odd element that falls to this thread, or one past `count`. */
    WEIR_INLINE u64 odd_index(u64 count) const {
        if (blockIdx.x > 0) {
            return count;
        }
        return threadIdx.x < head ? threadIdx.x : end + (threadIdx.x - head);
    }
};

WEIR_INLINE u64 first_in_tile(unsigned rows, unsigned length) {
    return ((static_cast<u64>(blockIdx.x) * rows * threads) + threadIdx.x) * length;
}

/** out[0][i] = f(in[0][i], in[1][i]). */
template <class Out, class A, class B, class F, unsigned rows> struct map {
    static constexpr unsigned length = run_for<Out, A, B>();

    template <unsigned n>
    static WEIR_INLINE void emit(const arguments &a, const F &f, const weir::run<A, n> &x,
                                 const weir::run<B, n> &y, u64 first) {
        weir::run<Out, n> values;
#pragma unroll
        for (unsigned i = 0; i < n; i++) {
            if constexpr (is_array<Out>) {
                values.set(i, static_cast<Out>(apply(f, x[i], y[i])));
            } else {
                apply(f, x[i], y[i]);
            }
        }
        if constexpr (is_array<Out>) {
            if constexpr (alignof(Out) == sizeof(Out)) { /* Then the head has aligned it. */
                store_as<access<sizeof values>>(static_cast<Out *>(a.out[0]) + first, values);
            } else {
                store(a.out[0], first, first + n, values);
            }
        }
    }

    static WEIR_INLINE void run(const arguments &a) {
        const F f(a);
        u64 count = count_of(a);
        layout<Out, length> range(a.out[0], count);
        u64 first = range.head + first_in_tile(rows, length);
        weir::run<A, length> x[rows];
        weir::run<B, length> y[rows];
        load<ending::whole_runs>(x, input<0, A>(a), first, threads * length, range.end);
        load<ending::whole_runs>(y, input<1, B>(a), first, threads * length, range.end);
#pragma unroll
        for (unsigned r = 0; r < rows; r++, first += threads * length) {
            if (first < range.end) {
                emit(a, f, x[r], y[r], first);
            }
        }
        if (u64 i = range.odd_index(count); length > 1 && i < count) {
            emit(a, f, load_one<A>(input<0, A>(a), i), load_one<B>(input<1, B>(a), i), i);
        }
    }
};

/**
 * The same for operators that read memory by themselves. Neighbouring lanes get neighbouring
 * elements, so that those reads coalesce. A thread has up to `rows`, a whole grid apart.
 */
template <class Out, class A, class B, class F, unsigned rows> struct map_singly {
    template <unsigned n> static WEIR_INLINE void emit(const arguments &a, u64 first) {
        const F f(a);
        Out values[n]; /* A store between them would keep their reads from overlapping. */
#pragma unroll
        for (unsigned r = 0; r < n; r++) {
            u64 i = first + (r * grid_threads());
            auto x = load_one<A>(input<0, A>(a), i)[0];
            auto y = load_one<B>(input<1, B>(a), i)[0];
            if constexpr (is_array<Out>) {
                values[r] = static_cast<Out>(apply(f, x, y));
            } else {
                apply(f, x, y);
            }
        }
#pragma unroll
        for (unsigned r = 0; r < n && is_array<Out>; r++) {
            static_cast<Out *>(a.out[0])[first + (r * grid_threads())] = values[r];
        }
    }

    static WEIR_INLINE void run(const arguments &a) {
        u64 count = count_of(a);
        u64 i = grid_thread();
        if (i + ((rows - 1) * grid_threads()) < count) {
            emit<rows>(a, i);
            return;
        }
#pragma unroll 1
        for (; rows > 1 && i < count; i += grid_threads()) {
            emit<1>(a, i);
        }
    }
};

/** The operator of a map over values: where each belongs in the numbers[0] elements of in[1]. */
template <class T, class Less> struct search {
    Less less;
    input_pointer<1, T> sorted;
    u64 count;
    bool upper;

    WEIR_INLINE explicit search(const arguments &a)
        : less(a), sorted(input<1, T>(a)), count(a.numbers[0]), upper(a.flags & KERNEL_OTHER_FORM) {
    }

    template <class Index, bool is_upper> WEIR_INLINE u64 find(const T &value) const {
        Index low = 0;
        for (auto high = static_cast<Index>(count); low < high;) {
            Index middle = low + ((high - low) / 2);
            T there = sorted[middle];
            bool after = is_upper ? !less(value, there) : less(there, value);
            low = after ? middle + 1 : low;
            high = after ? high : middle;
        }
        return low;
    }

    WEIR_INLINE u64 operator()(const T &value) const {
        if (count >> 32) {
            return upper ? find<u64, true>(value) : find<u64, false>(value);
        }
        return upper ? find<u32, true>(value) : find<u32, false>(value);
    }
};

/** Reverses elements of one word. In place, the grid covers the first half and swaps. */
template <class W> struct reverse {
    static constexpr unsigned length = run_for<W>();
    static constexpr unsigned rows = KERNEL_STREAM_ROWS;

    static WEIR_INLINE weir::run<W, length> mirrored(const weir::run<W, length> &values) {
        weir::run<W, length> result;
#pragma unroll
        for (unsigned i = 0, last = length / values.per_word - 1; i <= last; i++) {
            result.words[i] = values.words[last - i];
            if constexpr (sizeof(W) <= 2) {
                result.words[i] = __byte_perm(result.words[i], 0, sizeof(W) == 1 ? 0x0123 : 0x1032);
            }
        }
        return result;
    }

    static WEIR_INLINE void run(const arguments &a) {
        const W *in = static_cast<const W *>(a.in[0]);
        W *out = static_cast<W *>(a.out[0]);
        u64 count = count_of(a);
        bool swaps = in == out;
        u64 covered = swaps ? count / 2 : count;
        layout<W, length> range(out, covered);
        u64 first = range.head + first_in_tile(rows, length);
        weir::run<W, length> back[rows];
        weir::run<W, length> front[rows];
        load<ending::whole_runs>(back, in, count - length - first, -i64{threads * length}, count);
        load<ending::whole_runs>(front, in, first, threads * length, swaps ? range.end : 0);
#pragma unroll
        for (unsigned r = 0; r < rows; r++, first += threads * length) {
            if (first < range.end) {
                store(out, first, count, mirrored(back[r]));
                if (swaps) {
                    store(out, count - length - first, count, mirrored(front[r]));
                }
            }
        }
        if (u64 i = range.odd_index(covered); i < covered) {
            W from_front = in[i];
            out[i] = in[count - 1 - i];
            if (swaps) {
                out[count - 1 - i] = from_front;
            }
        }
    }
};

/**
 * Moves elements of numbers[0] words each, a word a thread. With indices in in[1] it gathers, or in
 * its other form scatters. With `counting` it copies, and with `none` it reverses.
 */
template <class W, class Index> struct permute {
    static constexpr unsigned rows = KERNEL_PERMUTE_ROWS;

    static WEIR_INLINE void run(const arguments &a) {
        auto in = input<0, W>(a);
        W *out = static_cast<W *>(a.out[0]);
        u64 count = count_of(a);
        u64 words = a.numbers[0];
        u64 end = (same<Index, none> ? (count + 1) / 2 : count) * words;
        u64 first = first_in_tile(rows, 1);
        u64 other[rows];
        W values[rows];
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            u64 i = first + (r * threads);
            u64 element = words == 1 ? i : i / words;
            u64 partner = count - 1 - element;
            if constexpr (!same<Index, none>) {
                partner = i < end ? load_one<Index>(input<1, Index>(a), element)[0] : 0;
            }
            other[r] = i + ((partner - element) * words);
        }
        bool scatters = a.flags & KERNEL_OTHER_FORM;
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            u64 i = first + (r * threads);
            values[r] = i < end ? in[scatters ? i : other[r]] : W{};
        }
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            if (u64 i = first + (r * threads); i < end) {
                if constexpr (same<Index, none>) {
                    out[other[r]] = in[i];
                }
                out[scatters ? other[r] : i] = values[r];
            }
        }
    }
};

/**
 * Fills with an element of numbers[0] bytes, from in[0] or else from `value`. A thread makes
 * numbers[2] stores, numbers[1] runs apart. That is a whole period, so it builds its run once.
 */
struct repeat {
    static WEIR_INLINE void run(const arguments &a) {
        __shared__ u64 carried[KERNEL_VALUE_BYTES / 8];
        if (threadIdx.x < KERNEL_VALUE_BYTES / 8) {
            carried[threadIdx.x] = a.value[threadIdx.x];
        }
        __syncthreads();
        const u8 *pattern = static_cast<const u8 *>(a.in[0] ? a.in[0] : carried);
        u64 size = a.numbers[0];
        u64 bytes = count_of(a) * size;
        layout<u8, 16> range(a.out[0], bytes);
        u64 first = range.head + (((blockIdx.x * a.numbers[1] * a.numbers[2]) + threadIdx.x) * 16);
        weir::run<u8, 16> values;
        u64 phase = first % size;
#pragma unroll
        for (unsigned i = 0; i < 16; i++) {
            values.set(i, pattern[phase]);
            phase = phase + 1 == size ? 0 : phase + 1;
        }
        for (u64 i = 0; threadIdx.x < a.numbers[1] && i < a.numbers[2] && first < range.end; i++) {
            store_as<u128>(static_cast<u8 *>(a.out[0]) + first, values);
            first += a.numbers[1] * 16;
        }
        if (u64 i = range.odd_index(bytes); i < bytes) {
            static_cast<u8 *>(a.out[0])[i] = pattern[i % size];
        }
    }
};

} // namespace
} // namespace weir

#endif
