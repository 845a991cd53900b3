/**
 * A call's inputs. Kernels take them from input<index, T>(), and use them as they would a pointer.
 *
 * Most are plain arrays. But one may be computed by an operator of the index, or be stored in a
 * narrower type than the output's. Its kernel is then compiled at run time, in a source that has
 * that one kernel, and that specializes reader<index> to say where the elements come from.
 */
#ifndef WEIR_KERNELS_INPUTS_CUH
#define WEIR_KERNELS_INPUTS_CUH

#include "kernels/device/runs.cuh"

namespace weir {
namespace {

template <class Op> struct computed {
    using in_memory = none;
    static WEIR_INLINE auto read(const arguments &a, int /*index*/, u64 i) {
        return Op(a)(i);
    }
};

template <class S> struct stored {
    using in_memory = S;
    static WEIR_INLINE S read(const arguments &a, int index, u64 i) {
        return static_cast<const S *>(a.in[index])[i];
    }
};

template <class From, class As> struct converting : From {
    static constexpr bool plain = false;

    /** A kernel that only moves or compares elements takes them as their bits, T. */
    template <class T, class S> static WEIR_INLINE T convert(const S &value) {
        return bits_as<T>(static_cast<As>(value));
    }
};

template <int index> struct reader {
    static constexpr bool plain = true;
};

template <int index, class T> constexpr bool is_plain = !is_array<T> || reader<index>::plain;

/** Stands for a pointer into an input that is no plain array. */
template <int index, class T> struct indirect {
    const arguments *a;
    u64 offset;

    WEIR_INLINE T operator[](u64 i) const {
        return reader<index>::template convert<T>(reader<index>::read(*a, index, offset + i));
    }
    WEIR_INLINE indirect operator+(u64 count) const {
        return {a, offset + count};
    }
};

template <int index, class T>
using input_pointer = either<is_plain<index, T>, const T *, indirect<index, T>>;

template <int index, class T> WEIR_INLINE input_pointer<index, T> input(const arguments &a) {
    if constexpr (is_plain<index, T>) {
        return static_cast<const T *>(a.in[index]);
    } else {
        return {&a, 0};
    }
}

/** As load() for an array. Past the end it repeats the last element. */
template <ending end, int index, class T, unsigned length, unsigned rows>
WEIR_INLINE void load(run<T, length> (&to)[rows], indirect<index, T> from, u64 first, i64 stride,
                      u64 count) {
    using S = typename reader<index>::in_memory;
    if constexpr (is_array<S>) {
        run<S, length> narrow[rows];
        load<end>(narrow, static_cast<const S *>(from.a->in[index]) + from.offset, first, stride,
                  count);
#pragma unroll
        for (unsigned i = 0; i < rows * length; i++) {
            to[i / length].set(i % length,
                               reader<index>::template convert<T>(narrow[i / length][i % length]));
        }
    } else if (end == ending::ragged || first < count) {
#pragma unroll
        for (unsigned i = 0; i < rows * length; i++) {
            u64 at = first + (i / length * stride) + (i % length);
            to[i / length].set(i % length, from[lesser(at, count - 1)]);
        }
    }
}

template <class T, int index> WEIR_INLINE run<T, 1> load_one(indirect<index, T> from, u64 i) {
    return {{from[i]}};
}

/** Stands for a pointer into either input, for a kernel that picks one at run time. */
template <class T> struct into_either {
    const arguments *a;
    bool second;
    u64 offset;

    WEIR_INLINE T operator[](u64 i) const {
        return second ? input<1, T>(*a)[offset + i] : input<0, T>(*a)[offset + i];
    }
    WEIR_INLINE into_either operator+(u64 count) const {
        return {a, second, offset + count};
    }
    WEIR_INLINE into_either operator-(u64 count) const {
        return {a, second, offset - count};
    }
};

template <class T> WEIR_INLINE auto either_input(const arguments &a, bool second) {
    if constexpr (is_plain<0, T> && is_plain<1, T>) {
        return static_cast<const T *>(a.in[second]);
    } else {
        return into_either<T>{&a, second, 0};
    }
}

} // namespace
} // namespace weir

#endif
