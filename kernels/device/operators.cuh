/** The built-in operators. Like users' own, each is made from the kernel's arguments. */
#ifndef WEIR_KERNELS_OPERATORS_CUH
#define WEIR_KERNELS_OPERATORS_CUH

#include "kernels/device/base.cuh"

namespace weir {
namespace {

/** Calls an operator with the elements of the arrays that the call has. */
template <class F, class A, class B> WEIR_INLINE auto apply(const F &f, const A &a, const B &b) {
    if constexpr (same<B, none>) {
        return f(a);
    } else {
        return f(a, b);
    }
}

/** An operator that gives exactly T. */
template <class T, class Op> struct closed : Op {
    using Op::Op;
    WEIR_INLINE T operator()(const T &x, const T &y) const {
        return static_cast<T>(Op::operator()(x, y));
    }
};

struct identity {
    WEIR_INLINE explicit identity(const arguments & /*a*/) {
    }
    template <class T> WEIR_INLINE T operator()(const T &x) const {
        return x;
    }
};

template <class T> WEIR_INLINE bool has_sign(T x) {
    return bits_as<word<sizeof(T)>>(x) >> ((8 * sizeof(T)) - 1);
}

/** Integers wrap. A NaN spreads through min and max, and -0.0 is below 0.0. */
template <class T> WEIR_INLINE T compute(int operation, T x, T y) {
    using math = either<is_float<T>, T, either<sizeof(T) == 8, u64, u32>>;
    switch (operation) {
    case KERNEL_PLUS:
        return static_cast<T>(static_cast<math>(x) + static_cast<math>(y));
    case KERNEL_MINUS:
        return static_cast<T>(static_cast<math>(x) - static_cast<math>(y));
    case KERNEL_MULTIPLIES:
        return static_cast<T>(static_cast<math>(x) * static_cast<math>(y));
    default:
        bool lowest = operation == KERNEL_MIN;
        bool keep = lowest ? x < y : y < x;
        if constexpr (is_float<T>) {
            keep = keep | (x != x) |
                   ((x == y) & (has_sign(x) == lowest)); // NOLINT(misc-redundant-expression)
        }
        return keep ? x : y;
    }
}

template <class T, int operation> struct fixed {
    WEIR_INLINE explicit fixed(const arguments & /*a*/) {
    }
    WEIR_INLINE T operator()(T x, T y) const {
        return compute(operation, x, y);
    }
};

template <class T> using plus = fixed<T, KERNEL_PLUS>;
template <class T> using minus = fixed<T, KERNEL_MINUS>;
template <class T> using multiplies = fixed<T, KERNEL_MULTIPLIES>;
template <class T> using min = fixed<T, KERNEL_MIN>;
template <class T> using max = fixed<T, KERNEL_MAX>;

/** Picks its operation at run time, so that rarer ones share a kernel. */
template <class T, int index> struct any {
    int operation;
    WEIR_INLINE explicit any(const arguments &a) : operation(a.operators[index]) {
    }
    WEIR_INLINE T operator()(T x, T y) const {
        return compute(operation, x, y);
    }
};

/* These take numbers as their bits, B, so that types of one size share a kernel. */

// NOLINTNEXTLINE(readability-redundant-casting): a narrow type shifts as an int.
template <class B> constexpr B top_bit = static_cast<B>(B{1} << ((8 * sizeof(B)) - 1));
template <class B> using float_of = either<sizeof(B) == 8, f64, f32>;

template <class B> struct nonzero {
    B mask;
    WEIR_INLINE explicit nonzero(const arguments &a)
        : mask(a.flags & KERNEL_FLOAT_KEYS ? ~top_bit<B> : ~B{0}) {
    }
    WEIR_INLINE bool operator()(B x) const {
        return x & mask;
    }
};

/** The bits of infinity in the call's float of 16 bits. NaNs have more, apart from their sign. */
WEIR_INLINE u32 short_infinity(const arguments &a) {
    return a.flags & KERNEL_BFLOAT_KEYS ? 0x7F80 : 0x7C00;
}

template <class B> struct equal {
    bool floats;
    u32 infinity;
    WEIR_INLINE explicit equal(const arguments &a)
        : floats(a.flags & KERNEL_FLOAT_KEYS), infinity(short_infinity(a)) {
    }
    WEIR_INLINE bool operator()(B x, B y) const {
        if (sizeof(B) == 2 && floats) {
            return x == y ? (x & 0x7FFFU) <= infinity : ((x | y) & 0x7FFFU) == 0;
        }
        return sizeof(B) >= 4 && floats ? bits_as<float_of<B>>(x) == bits_as<float_of<B>>(y)
                                        : x == y;
    }
};

template <class B> struct equal_to_value {
    equal<B> is_same;
    B value;
    WEIR_INLINE explicit equal_to_value(const arguments &a) : is_same(a), value(value_of<B>(a)) {
    }
    WEIR_INLINE bool operator()(B x) const {
        return is_same(x, value);
    }
};

/**
 * Ascending or descending order, by a key that compares as an unsigned number. T is a
 * floating-point type, or an integer's bits. Every NaN is above infinity, and the two zeros are
 * equal. `f16` stands for both floats of 16 bits.
 */
template <class T> struct order {
    using bits = word<sizeof(T)>;
    bits flip;
    u32 infinity;

    WEIR_INLINE explicit order(const arguments &a)
        : flip((a.flags & KERNEL_SIGNED_KEYS ? top_bit<bits> : 0) ^
               (a.flags & KERNEL_DESCENDING ? ~bits{0} : 0)),
          infinity(short_infinity(a)) {
    }
    WEIR_INLINE bits key(T x) const {
        auto raw = bits_as<bits>(x);
        if constexpr (is_short_float<T>) {
            u32 size = raw & 0x7FFFU;
            raw = raw > top_bit<bits> ? infinity - size : size | top_bit<bits>;
            raw = size > infinity ? 0xFFFF : raw;
        } else if constexpr (is_float<T>) {
            raw = x < 0 ? ~raw : raw | top_bit<bits>;
            raw = x != x ? ~bits{0} : raw; // NOLINT(misc-redundant-expression)
        }
        return raw ^ flip;
    }
    WEIR_INLINE bool operator()(T x, T y) const {
        if constexpr (is_float<T> && !is_short_float<T>) { /* The same, in fewer instructions. */
            T low = flip ? y : x;
            T high = flip ? x : y;
            return !(low >= high) & (low == low); // NOLINT(misc-redundant-expression)
        } else {
            return key(x) < key(y);
        }
    }
};

/** Compares elements by a form that is made once for each: its key, if the order is built in. */
template <class T, class Less> struct by_form : Less {
    using form = T;
    using Less::Less;
    static WEIR_INLINE T form_of(const T &x) {
        return x;
    }
};

template <class T> struct by_form<T, order<T>> : order<T> {
    using form = word<sizeof(T)>;
    using order<T>::order;
    WEIR_INLINE form form_of(T x) const {
        return this->key(x);
    }
    WEIR_INLINE bool operator()(form x, form y) const {
        return x < y;
    }
};

/** `value` holds the start, and then the step. Wrapping makes one kernel serve signed and not. */
template <class T> struct progression {
    using given = either<is_float<T>, T, either<sizeof(T) == 8 || same<T, bool>, u64, u32>>;
    using math = either<is_short_float<T>, f64, given>;
    math start, step;
    WEIR_INLINE explicit progression(const arguments &a)
        : start(bits_as<given>(a.value[0])), step(bits_as<given>(a.value[1])) {
    }
    WEIR_INLINE T operator()(u64 index) const {
        return static_cast<T>(start + (static_cast<math>(index) * step));
    }
};

template <class T> struct constant {
    T value;
    WEIR_INLINE explicit constant(const arguments &a) : value(value_of<T>(a)) {
    }
    WEIR_INLINE T operator()(u64 /*index*/) const {
        return value;
    }
};

} // namespace
} // namespace weir

#endif
