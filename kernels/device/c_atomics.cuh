/**
 * GCC's `__atomic` builtins, for users' operators under NVRTC. They are atomic among the threads of
 * one GPU.
 *
 * A memory order is nearly always a constant, so the tests of it leave no code. Nor does the test
 * for a thread's own variable, which atomic instructions cannot reach, on a pointer from the state.
 */
#ifndef WEIR_KERNELS_C_ATOMICS_CUH
#define WEIR_KERNELS_C_ATOMICS_CUH

#include "kernels/device/prelude.cuh"

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier)

namespace atomics {

using weir::bits_as;
using weir::either;
using weir::same;
using weir::u32;
using weir::u64;

/* The values of __ATOMIC_RELAXED and the rest. */
enum { relaxed, consume, acquire, release, acq_rel, seq_cst };

enum class operation { exchange, add, sub, and_, or_, xor_, nand, min, max };

template <class T> using plain = typename c::weir_unqualified<T>::type;
template <class T> using bits = weir::word<sizeof(T)>;
template <class T> constexpr bool is_pointer = false;
template <class T> constexpr bool is_pointer<T *> = true;

WEIR_INLINE bool acquires(int order) {
    return order != relaxed && order != release;
}

WEIR_INLINE void fence(int order) {
    if (order == seq_cst) {
        asm volatile("fence.sc.gpu;" ::: "memory");
    } else if (order != relaxed) {
        weir::fence_device();
    }
}

/* An instruction does its own acquiring. A fence before it does the rest of the order. */
WEIR_INLINE void fence_before(int order) {
    fence(order >= release ? order : relaxed);
}

WEIR_INLINE u64 global(const void *at) {
    return __cvta_generic_to_global(at);
}

#define WEIR_ORDERED(instruction, rest, ...)                                           \
    if (acquires(order)) {                                                             \
        asm volatile(instruction ".acquire.gpu.global" rest : __VA_ARGS__ : "memory"); \
    } else {                                                                           \
        asm volatile(instruction ".relaxed.gpu.global" rest : __VA_ARGS__ : "memory"); \
    }

/* The GPU's instructions, for each width. `r` is the constraint for a register of that width. */
#define WEIR_LOAD_AND_STORE(T, Register, type, r)                                 \
    WEIR_INLINE T ld(const T *at, int order) {                                    \
        Register value;                                                           \
        WEIR_ORDERED("ld", type " %0, [%1];", "=" r(value) : "l"(global(at)))     \
        return value;                                                             \
    }                                                                             \
    WEIR_INLINE void st(T *at, T value) {                                         \
        asm volatile("st.relaxed.gpu.global" type " [%0], %1;" ::"l"(global(at)), \
                     r(Register{value})                                           \
                     : "memory");                                                 \
    }
#define WEIR_CAS(T, type, r)                                                                 \
    WEIR_INLINE T cas(T *at, T expected, T value, int order) {                               \
        T old;                                                                               \
        WEIR_ORDERED("atom", ".cas" type " %0, [%1], %2, %3;", "=" r(old) : "l"(global(at)), \
                     r(expected), r(value))                                                  \
        return old;                                                                          \
    }
#define WEIR_ATOM(name, T, suffix, r)                                                         \
    WEIR_INLINE T name(T *at, T value, int order) {                                           \
        T old;                                                                                \
        WEIR_ORDERED("atom", suffix " %0, [%1], %2;", "=" r(old) : "l"(global(at)), r(value)) \
        return old;                                                                           \
    }

// clang-format off
#define WEIR_WIDE(T, n, r)                                                                      \
    WEIR_LOAD_AND_STORE(T, T, ".b" n, r) WEIR_CAS(T, ".b" n, r)                                 \
    WEIR_ATOM(exch, T, ".exch.b" n, r) WEIR_ATOM(add, T, ".add.u" n, r)                         \
    WEIR_ATOM(and_, T, ".and.b" n, r) WEIR_ATOM(or_, T, ".or.b" n, r)                         \
    WEIR_ATOM(xor_, T, ".xor.b" n, r)                                                           \
    WEIR_ATOM(min_unsigned, T, ".min.u" n, r) WEIR_ATOM(min_signed, T, ".min.s" n, r)           \
    WEIR_ATOM(max_unsigned, T, ".max.u" n, r) WEIR_ATOM(max_signed, T, ".max.s" n, r)           \
    WEIR_ATOM(add_float, T, ".add.f" n, r)

WEIR_LOAD_AND_STORE(weir::u8, weir::u16, ".u8", "h")
WEIR_LOAD_AND_STORE(weir::u16, weir::u16, ".b16", "h")
WEIR_ATOM(add_float, weir::u16, ".add.noftz.f16", "h")
WEIR_WIDE(u32, "32", "r")
WEIR_WIDE(u64, "64", "l")
// clang-format on

/* For 8 and 16 bits it works on the word around them, until the neighbours hold still. */
template <class T> WEIR_INLINE T cas(T *at, T expected, T value, int order) {
    auto offset = static_cast<unsigned>(reinterpret_cast<u64>(at) % 4);
    auto *word = reinterpret_cast<u32 *>(reinterpret_cast<char *>(at) - offset);
    unsigned shift = 8 * offset;
    u32 seen = ld(word, order);
    while (static_cast<T>(seen >> shift) == expected) {
        u32 assumed = seen;
        seen = cas(word, assumed, assumed ^ (static_cast<u32>(expected ^ value) << shift), order);
        if (seen == assumed) {
            break;
        }
    }
    return static_cast<T>(seen >> shift);
}

template <class T> WEIR_INLINE bits<T> *bits_at(T *at) {
    static_assert(sizeof(T) == sizeof(bits<T>) && sizeof(T) <= 8,
                  "an __atomic builtin takes 1, 2, 4 or 8 bytes on the GPU");
    return reinterpret_cast<bits<T> *>(const_cast<plain<T> *>(at));
}

template <class T> WEIR_INLINE plain<T> load(T *at, int order) {
    if (__isLocal(bits_at(at))) {
        return *const_cast<plain<T> *>(at);
    }
    fence_before(order);
    return bits_as<plain<T>>(ld(bits_at(at), order));
}

template <class T> WEIR_INLINE void store(T *at, plain<T> value, int order) {
    static_assert(!same<const T, T>, "an __atomic builtin cannot write to const");
    if (__isLocal(bits_at(at))) {
        *const_cast<plain<T> *>(at) = value;
        return;
    }
    fence_before(order);
    st(bits_at(at), bits_as<bits<T>>(value));
}

template <class T>
WEIR_INLINE bool compare_exchange(T *at, void *expected, plain<T> value, int success, int failure) {
    bits<T> wanted;
    bits<T> seen;
    memcpy(&wanted, expected, sizeof wanted);
    if (__isLocal(bits_at(at))) {
        memcpy(&seen, bits_at(at), sizeof seen);
        if (seen == wanted) {
            store(at, value, relaxed);
        }
    } else {
        fence_before(failure == seq_cst ? failure : success);
        seen = cas(bits_at(at), wanted, bits_as<bits<T>>(value),
                   acquires(failure) ? failure : success);
    }
    if (seen != wanted) {
        memcpy(expected, &seen, sizeof seen);
    }
    return seen == wanted;
}

/** The value that an operation leaves. Integers wrap, and a pointer moves by bytes. */
template <operation op, class T> WEIR_INLINE T result(T old, T value) {
    using enum operation; /* These hide the instructions' names. */
    if constexpr (op == exchange) {
        return value;
    } else if constexpr (weir::is_float<T>) {
        static_assert(op == add || op == sub || op == min || op == max,
                      "a bitwise __atomic builtin takes no float");
        auto x = +old;
        auto y = +value;
        return op == add   ? x + y
               : op == sub ? x - y
               : op == max ? mended::maximum_number(x, y)
                           : -mended::maximum_number(-x, -y);
    } else if constexpr (op == min || op == max) {
        return (value < old) == (op == min) ? value : old;
    } else {
        static_assert(!__is_class(T) && !__is_union(T),
                      "this __atomic builtin takes a number or a pointer");
        auto x = bits_as<bits<T>>(old);
        auto y = bits_as<bits<T>>(value);
        return bits_as<T>(static_cast<bits<T>>(op == add    ? x + y
                                               : op == sub  ? x - y
                                               : op == and_ ? x & y
                                               : op == or_  ? x | y
                                               : op == xor_ ? x ^ y
                                                            : ~(x & y)));
    }
}

/** For what the GPU has no instruction. */
template <operation op, class T> WEIR_INLINE T by_retrying(bits<T> *at, T value, int order) {
    bits<T> seen = ld(at, order);
    for (;;) {
        bits<T> assumed = seen;
        auto next = bits_as<bits<T>>(result<op>(bits_as<T>(assumed), value));
        /* Writing the same value again would matter only to a release. */
        if ((next == assumed && order < release) ||
            (seen = cas(at, assumed, next, order)) == assumed) {
            return bits_as<T>(assumed);
        }
    }
}

template <operation op, class T> WEIR_INLINE bits<T> on_integer(bits<T> *at, bits<T> x, int order) {
    if constexpr (op == operation::min || op == operation::max) {
        constexpr bool is_signed = T(-1) < T(0);
        if (op == operation::min) {
            return is_signed ? min_signed(at, x, order) : min_unsigned(at, x, order);
        }
        return is_signed ? max_signed(at, x, order) : max_unsigned(at, x, order);
    }
    return op == operation::exchange ? exch(at, x, order)
           : op == operation::and_   ? and_(at, x, order)
           : op == operation::or_    ? or_(at, x, order)
           : op == operation::xor_   ? xor_(at, x, order)
                                     : add(at, op == operation::sub ? -x : x, order);
}

/**
 * The GPU's atomic add on a float flushes subnormals to zero. That changes no sum with an addend of
 * this size or more: a subnormal is lost beside it anyway, and it leaves none when it cancels.
 */
constexpr float least_safe_addend = 0x1p-100F;

/** Gives the old value. */
template <operation op, class Place, class T = plain<Place>>
WEIR_INLINE T update(Place *place, plain<Place> value, int order) {
    bits<T> *at = bits_at(place);
    if (__isLocal(at)) {
        T old = load(place, relaxed);
        store(place, result<op>(old, value), relaxed);
        return old;
    }
    fence_before(order);
    constexpr bool adds = op == operation::add || op == operation::sub;
    if constexpr (weir::is_float<T> && adds && !same<T, weir::bf16>) {
        if (!same<T, float> || !(::fabsf(value) < least_safe_addend)) {
            T addend = op == operation::sub ? -value : +value;
            return bits_as<T>(add_float(at, bits_as<bits<T>>(addend), order));
        }
    }
    if constexpr (sizeof(T) >= 4 && op != operation::nand &&
                  (!weir::is_float<T> || op == operation::exchange)) {
        return bits_as<T>(on_integer<op, T>(at, bits_as<bits<T>>(value), order));
    } else {
        return by_retrying<op, T>(at, value, order);
    }
}

/** A pointer's operand is a number of bytes. */
template <class T> using operand = either<is_pointer<plain<T>>, long, plain<T>>;

} // namespace atomics

namespace c {

// clang-format off
#define WEIR_UPDATE(fetch_first, fetch_last, op)                                                  \
    template <class T> WEIR_INLINE auto fetch_first(T *at, atomics::operand<T> value, int order) { \
        return atomics::update<atomics::operation::op>(                                           \
            at, weir::bits_as<atomics::plain<T>>(value), order);                                  \
    }                                                                                             \
    template <class T> WEIR_INLINE auto fetch_last(T *at, atomics::operand<T> value, int order) { \
        return atomics::result<atomics::operation::op>(fetch_first(at, value, order),             \
                                                       weir::bits_as<atomics::plain<T>>(value));  \
    }

WEIR_UPDATE(__atomic_fetch_add, __atomic_add_fetch, add)
WEIR_UPDATE(__atomic_fetch_sub, __atomic_sub_fetch, sub)
WEIR_UPDATE(__atomic_fetch_and, __atomic_and_fetch, and_)
WEIR_UPDATE(__atomic_fetch_or, __atomic_or_fetch, or_)
WEIR_UPDATE(__atomic_fetch_xor, __atomic_xor_fetch, xor_)
WEIR_UPDATE(__atomic_fetch_nand, __atomic_nand_fetch, nand)
WEIR_UPDATE(__atomic_fetch_min, __atomic_min_fetch, min)
WEIR_UPDATE(__atomic_fetch_max, __atomic_max_fetch, max)
// clang-format on

template <class T> WEIR_INLINE auto __atomic_load_n(T *at, int order) {
    return atomics::load(at, order);
}

template <class T> WEIR_INLINE void __atomic_load(T *at, atomics::plain<T> *found, int order) {
    *found = atomics::load(at, order);
}

template <class T> WEIR_INLINE void __atomic_store_n(T *at, atomics::plain<T> value, int order) {
    atomics::store(at, value, order);
}

template <class T>
WEIR_INLINE void __atomic_store(T *at, const atomics::plain<T> *value, int order) {
    atomics::store(at, *value, order);
}

template <class T> WEIR_INLINE auto __atomic_exchange_n(T *at, atomics::plain<T> value, int order) {
    return atomics::update<atomics::operation::exchange>(at, value, order);
}

template <class T>
WEIR_INLINE void __atomic_exchange(T *at, const atomics::plain<T> *value, atomics::plain<T> *old,
                                   int order) {
    *old = __atomic_exchange_n(at, *value, order);
}

/* C lets `expected` differ in its sign, or be a `long` for a `long long`. */
template <class T, class Expected>
    requires(sizeof(Expected) == sizeof(T))
WEIR_INLINE bool __atomic_compare_exchange_n(T *at, Expected *expected, atomics::plain<T> value,
                                             bool /*weak*/, int success, int failure) {
    return atomics::compare_exchange(at, expected, value, success, failure);
}

template <class T>
WEIR_INLINE bool __atomic_compare_exchange(T *at, atomics::plain<T> *expected,
                                           const atomics::plain<T> *value, bool /*weak*/,
                                           int success, int failure) {
    return atomics::compare_exchange(at, expected, *value, success, failure);
}

template <class T> WEIR_INLINE bool __atomic_test_and_set(T *at, int order) {
    return __atomic_exchange_n((uint8_t *)at, 1, order) != 0;
}

template <class T> WEIR_INLINE void __atomic_clear(T *at, int order) {
    atomics::store((uint8_t *)at, 0, order);
}

WEIR_INLINE void __atomic_thread_fence(int order) {
    atomics::fence(order);
}

WEIR_INLINE void __atomic_signal_fence(int /*order*/) {
    asm volatile("" ::: "memory");
}

WEIR_INLINE constexpr bool __atomic_always_lock_free(size_t size, const volatile void * /*at*/) {
    return size == 1 || size == 2 || size == 4 || size == 8;
}

WEIR_INLINE bool __atomic_is_lock_free(size_t size, const volatile void *at) {
    return __atomic_always_lock_free(size, at) && reinterpret_cast<size_t>(at) % size == 0;
}

} // namespace c

// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier)

#endif
