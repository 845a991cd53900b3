/** Moves runs of elements between memory and registers, as widely as their address allows. */
#ifndef WEIR_KERNELS_RUNS_CUH
#define WEIR_KERNELS_RUNS_CUH

#include "kernels/device/base.cuh"

namespace weir {
namespace {

/** Adjacent elements in registers. Narrow ones stay packed, or each would take a register. */
template <class T, unsigned length> struct run {
    using element = either<same<T, counting>, u64, T>;
    static constexpr bool packed = is_array<T> && sizeof(T) <= 2 && sizeof(T) * length % 4 == 0;
    static constexpr unsigned per_word = packed ? 4 / sizeof(T) : 1;
    either<packed, u32, element> words[length / per_word];

    WEIR_INLINE element operator[](unsigned i) const {
        if constexpr (packed) {
            return bits_as<T>(static_cast<word<sizeof(T)>>(words[i / per_word] >>
                                                           (i % per_word * sizeof(T) * 8)));
        } else {
            return words[i];
        }
    }

    /** Call it for each element, in order. */
    WEIR_INLINE void set(unsigned i, const element &value) {
        if constexpr (packed) {
            u32 bits = bits_as<word<sizeof(T)>>(value);
            words[i / per_word] =
                (i % per_word ? words[i / per_word] : 0) | bits << (i % per_word * sizeof(T) * 8);
        } else {
            words[i] = value;
        }
    }
};

template <class W, unsigned bytes> struct pieces {
    W at[bytes / sizeof(W)];
};

/** The widest access that divides a run. */
template <unsigned bytes> using access = word<lesser(bytes & -bytes, 16U)>;

template <class W, class R> WEIR_INLINE R load_as(const void *from) {
    pieces<W, sizeof(R)> raw;
#pragma unroll
    for (unsigned i = 0; i < sizeof(R) / sizeof(W); i++) {
        raw.at[i] = static_cast<const W *>(from)[i];
    }
    return bits_as<R>(raw);
}

template <class W, class R> WEIR_INLINE void store_as(void *to, const R &values) {
    auto raw = bits_as<pieces<W, sizeof(R)>>(values);
#pragma unroll
    for (unsigned i = 0; i < sizeof(R) / sizeof(W); i++) {
        if constexpr (same<W, u128>) {
            /* Left to itself, the compiler splits a store to share its tail with a narrow one. */
            const u32 *each = raw.at[i].words;
            asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(static_cast<W *>(to) + i),
                         "r"(each[0]), "r"(each[1]), "r"(each[2]), "r"(each[3])
                         : "memory");
        } else {
            static_cast<W *>(to)[i] = raw.at[i];
        }
    }
}

/** Reads the aligned words around a run, so up to 3 bytes on each side of it. */
template <class R> WEIR_INLINE R load_shifted(const void *from) {
    unsigned offset = reinterpret_cast<u64>(from) % 4;
    const u32 *words = reinterpret_cast<const u32 *>(static_cast<const char *>(from) - offset);
    auto raw = load_as<u32, pieces<u32, sizeof(R)>>(words);
    constexpr unsigned count = sizeof(R) / 4;
    u32 last = offset ? words[count] : 0;
#pragma unroll
    for (unsigned i = 0; i < count; i++) {
        raw.at[i] = __funnelshift_r(raw.at[i], i + 1 < count ? raw.at[i + 1] : last, 8 * offset);
    }
    return bits_as<R>(raw);
}

/** Past the end it repeats the last element, so that an operator never sees a made-up one. */
template <unsigned length, class T>
WEIR_INLINE run<T, length> load_each(const T *array, u64 first, u64 count) {
    run<T, length> values;
    const T *from = array + lesser(first, count - 1);
    auto last = static_cast<unsigned>(lesser<u64>(array + count - 1 - from, length));
#pragma unroll
    for (unsigned i = 0; i < length; i++) {
        values.set(i, from[lesser(i, last)]);
    }
    return values;
}

template <unsigned length, class T>
WEIR_INLINE void store_each(T *array, u64 first, u64 count, const run<T, length> &values) {
#pragma unroll
    for (unsigned i = 0; i < length; i++) {
        if (first + i < count) {
            array[first + i] = values[i];
        }
    }
}

/* Only a range's ends come here, so one copy of the code is better than one for each row. */
template <unsigned length, class T>
__device__ __noinline__ run<T, length> load_ragged(const T *array, u64 first, u64 count) {
    return load_each<length>(array, first, count);
}

/** Whether a range's last run may be partial, and a thread's rows past the end be read at all. */
enum class ending { whole_runs, ragged };

/** Where runs can be read whole: at `i` if `i - margin < limit`. A row before 0 wraps, and cannot.
 */
struct interior {
    u64 margin, limit;
    WEIR_INLINE bool has(u64 i) const {
        return i - margin < limit;
    }
};

template <class T, unsigned length, unsigned rows>
WEIR_INLINE interior load_whole(run<T, length> (&to)[rows], const T *array, u64 first, i64 stride,
                                u64 count) {
    using R = run<T, length>;
    using W = access<sizeof(R)>;
    u64 address = reinterpret_cast<u64>(array + first);
    bool aligned = address % sizeof(W) == 0;
    u64 margin = aligned || address % 4 == 0 ? 0 : 4;
    u64 limit = count >= length + (2 * margin) && (aligned || sizeof(W) >= 4)
                    ? count + 1 - length - (2 * margin)
                    : 0;
    interior inside{margin, limit};
    auto each_whole_row = [&](auto read) {
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            u64 i = first + (r * stride);
            to[r] = inside.has(i) ? read(array + i) : R{};
        }
    };
    if (aligned || sizeof(W) < 4) {
        each_whole_row([](const T *from) { return load_as<W, R>(from); });
    } else if constexpr (sizeof(W) >= 4 && alignof(T) >= 4) {
        each_whole_row([](const T *from) {
            return load_as<word<lesser<unsigned>(alignof(T), sizeof(W))>, R>(from);
        });
    } else if constexpr (sizeof(W) >= 4) {
        each_whole_row([](const T *from) { return load_shifted<R>(from); });
    }
    return inside;
}

/** Loads the runs at `first`, `first + stride`, and so on. All loads are in flight together. */
template <ending end, class T, unsigned length, unsigned rows>
WEIR_INLINE void load(run<T, length> (&to)[rows], const void *data, u64 first, i64 stride,
                      u64 count) {
    const T *array = static_cast<const T *>(data);
    if constexpr (same<T, counting>) {
#pragma unroll
        for (unsigned i = 0; i < rows * length; i++) {
            to[i / length].set(i % length, first + (i / length * stride) + (i % length));
        }
    } else if constexpr (is_array<T>) {
        interior inside = load_whole(to, array, first, stride, count);
        constexpr bool has_rest = end == ending::ragged || alignof(T) < 4;
#pragma unroll
        for (unsigned r = 0; r < rows; r++) {
            u64 i = first + (r * stride);
            if (has_rest && !inside.has(i) && (end == ending::ragged || i < count)) {
                to[r] = length > 4 ? load_ragged<length>(array, i, count)
                                   : load_each<length>(array, i, count);
            }
        }
    }
}

template <class T, unsigned length>
WEIR_INLINE void store(void *data, u64 first, u64 count, const run<T, length> &values) {
    using W = access<sizeof values>;
    T *array = static_cast<T *>(data);
    u64 address = reinterpret_cast<u64>(array + first);
    if (first + length <= count && address % sizeof(W) == 0) {
        store_as<W>(array + first, values);
    } else {
        store_each(array, first, count, values);
    }
}

/** The 16 bytes that start `skip` bytes into `below`, and go on in `own`. */
WEIR_INLINE u128 straddle(u128 below, u128 own, unsigned skip) {
    u32 words[8];
#pragma unroll
    for (unsigned i = 0; i < 8; i++) {
        words[i] = i < 4 ? below.words[i] : own.words[i - 4];
    }
#pragma unroll
    for (unsigned i = 0; i < 6; i++) {
        words[i] = skip & 8 ? words[i + 2] : words[i];
    }
#pragma unroll
    for (unsigned i = 0; i < 5; i++) {
        words[i] = skip & 4 ? words[i + 1] : words[i];
    }
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
        own.words[i] = __funnelshift_r(words[i], words[i + 1], skip % 4 * 8);
    }
    return own;
}

template <class T, unsigned length>
WEIR_INLINE void store_shifted(T *to, const run<T, length> &values) {
    unsigned offset = reinterpret_cast<u64>(to) % 16;
    auto own = bits_as<u128>(values);
    u128 below = from_lane_below(own, 1);
    unsigned skip = 16 - offset;
    own = straddle(below, own, skip);
    if (lane() > 0) {
        store_as<u128>(to - (offset / sizeof(T)), own);
    }
#pragma unroll
    for (unsigned i = 0; i < length; i++) {
        if (lane() == (i * sizeof(T) < skip ? 0 : warp - 1)) {
            to[i] = values[i];
        }
    }
}

/** The same for four elements of 8 bytes. */
template <class T> WEIR_INLINE void store_shifted_pairs(T *to, const run<T, 4> &values) {
    T below = from_lane_below(values[3], 1);
    if (lane() > 0) {
        store_as<u128>(to - 1, run<T, 2>{{below, values[0]}});
    }
    store_as<u128>(to + 1, run<T, 2>{{values[1], values[2]}});
    if (lane() % (warp - 1) == 0) {
        to[lane() ? 3 : 0] = lane() ? values[3] : values[0];
    }
}

/** For a whole warp whose lanes have adjacent runs. Unaligned ones trade bytes to store widely. */
template <class T, unsigned length>
WEIR_INLINE void store_row(void *data, u64 first, u64 count, const run<T, length> &values) {
    constexpr bool pairs = sizeof(T) == 8 && length == 4;
    if constexpr (alignof(T) == sizeof(T) && (pairs || (sizeof values == 16 && length > 1))) {
        T *to = static_cast<T *>(data) + first;
        if (reinterpret_cast<u64>(to) % 16 && first + (u64{warp - lane()} * length) <= count) {
            if constexpr (pairs) {
                store_shifted_pairs(to, values);
            } else {
                store_shifted(to, values);
            }
            return;
        }
    }
    store(data, first, count, values);
}

/** Starts a cache line on its way from memory, for a load that has no registers yet. */
WEIR_INLINE void prefetch(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/** A run of one element, for a range's few odd ones. */
template <class T> WEIR_INLINE run<T, 1> load_one(const void *data, u64 index) {
    if constexpr (is_array<T>) {
        return {{static_cast<const T *>(data)[index]}};
    } else if constexpr (same<T, counting>) {
        return {{index}};
    } else {
        return {};
    }
}

} // namespace
} // namespace weir

#endif
