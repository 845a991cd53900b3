/** More tables like those of c_table.h: shared declarations, builtins, atomics and halves. */
#ifndef WEIR_TESTS_ALGORITHMS_GCC_TABLE_H
#define WEIR_TESTS_ALGORITHMS_GCC_TABLE_H

#include <math.h>
#include <stdckdint.h>

#include "tests/algorithms/c_table.h"

// NOLINTBEGIN: the tables hold what a careful programmer would not write, but may.
// clang-format off
WEIR_TYPEDEF(real, float)
WEIR_TYPEDEF(triple, real[3])
WEIR_TYPEDEF(mapping, real (*)(real))
WEIR_TYPEDEF(span, struct { const real *first, *last; })
WEIR_ENUM(suit, CLUBS, HEARTS = 4, SPADES,)
WEIR_ENUM(slope, DOWN = -1, FLAT, UP = SPADES - 4)
WEIR_ENUM(mask, LOW_BIT = 1, HIGH_BIT = 1UL << 40)
WEIR_STRUCT(card, suit suit; enum slope trend; real worth[SPADES];)
WEIR_FUNCTION(answer, int, (void), return 42;)
WEIR_FUNCTION(halve, real, (real x), return x / 2;)
WEIR_FUNCTION(min, double, (double x, double y), return x < y ? x - 1 : y - 1;)
WEIR_FUNCTION(blend, double, (real x, double y, const int n, char c, bool b), return halve(x) + y + n + c + b;)
WEIR_FUNCTION(divide, void, (int n, int *restrict high, int *restrict low), *high = n / 8; *low = n % 8;)
WEIR_FUNCTION(total, real, (const real row[static 3]), return row[0] + row[1] + row[2];)
WEIR_FUNCTION(last_of, const real *, (span s), return s.last;)
WEIR_FUNCTION(common_divisor, int, (int a, int b), return b ? common_divisor(b, a % b) : a;)
WEIR_FUNCTION(next_suit, suit, (enum suit s), return s == SPADES ? CLUBS : s + 1;)
WEIR_FUNCTION(deal, card, (int n), return (card){n % 6, (n % 3) - 1, {n}};)
WEIR_FUNCTION(root, double, (real x), return sqrt(fabs(x));)

#define SHARED_C(PUT)                                                                             \
    PUT(answer()) PUT(halve(x)) PUT(min(x, y)) PUT(min(n, 3)) PUT(blend(x, y, x, 'a', 0.5))       \
    PUT(common_divisor(n, 36)) PUT(root(x)) PUT((real)x) PUT(sizeof(triple)) PUT(sizeof(card))    \
    { int high, low; divide(n, &high, &low); PUT(high) PUT(low) }                                 \
    { triple row = {x, y, n}; PUT(total(row)) PUT(*last_of((span){row, row + 1})) }               \
    { mapping f = halve; PUT(f(y)) }                                                              \
    PUT(CLUBS) PUT(SPADES) PUT(UP) PUT(HIGH_BIT) PUT(LOW_BIT) PUT(-LOW_BIT < 0) PUT(CLUBS - 1)    \
    PUT(KIND(HEARTS)) PUT(KIND((suit)n)) PUT(KIND((slope)n)) PUT(next_suit(n % 6))                \
    { suit s = n; s++; s |= HEARTS; PUT(s) PUT(s - 100 < 0) enum slope t = -n; t--; PUT(t) }      \
    { auto k = HEARTS; k -= 9; PUT(k) int row[SPADES] = {}; PUT(sizeof row) }                     \
    { int v = 0; switch ((suit)(n % 6)) { case CLUBS: v = 1; break; case SPADES: v = 2; } PUT(v) } \
    { card c = deal(n); PUT(c.suit) PUT(c.trend) PUT(c.worth[0]) PUT(n % 2 ? DOWN : UP) }         \
    { int halve = 3, real = 4; PUT(halve * real) }

/* Random bits, and a number with a random count of leading and of trailing zeros. */
#define BITS ((uint64_t)(int64_t)(x * 1000) * 0x9E3779B97F4A7C15)
#define BIT_COUNTS(PUT, name, wide) \
    PUT(__builtin_##name(narrow)) PUT(__builtin_##name##l(wide)) PUT(__builtin_##name##ll(wide))
#define OVERFLOWS(PUT, name, T, a, b) \
    { T r; bool over = __builtin_##name##_overflow(a, b, &r); PUT((r % 1009 * 2.0) + over) }
#define ALL_OVERFLOWS(PUT, op)                                                                    \
    OVERFLOWS(PUT, op, int8_t, n, n - 70) OVERFLOWS(PUT, op, uint64_t, wide, mixed) \
    OVERFLOWS(PUT, op, long, wide, (long)x) OVERFLOWS(PUT, op, uint64_t, -n, (long)mixed) \
    OVERFLOWS(PUT, s##op, int, narrow, mixed) OVERFLOWS(PUT, u##op##ll, unsigned long long, wide, n)

#define BUILTINS_C(PUT)                                                                           \
    uint64_t wide = (BITS >> n | 1) << (i % 7), mixed = BITS >> (i % 3 * 16);                     \
    unsigned narrow = (wide >> 8 | 1) << (i % 32);                                                \
    BIT_COUNTS(PUT, clz, wide) BIT_COUNTS(PUT, ctz, wide) BIT_COUNTS(PUT, ffs, mixed)             \
    BIT_COUNTS(PUT, clrsb, -mixed) BIT_COUNTS(PUT, popcount, mixed) BIT_COUNTS(PUT, parity, mixed) \
    PUT(__builtin_bswap16(wide)) PUT(__builtin_bswap32(wide)) PUT(__builtin_bswap64(wide) % 1009) \
    ALL_OVERFLOWS(PUT, add) ALL_OVERFLOWS(PUT, sub) ALL_OVERFLOWS(PUT, mul)                       \
    { short r; PUT(ckd_mul(&r, n, 999)) PUT(r) PUT(ckd_add(&r, r, r)) PUT(ckd_sub(&r, 0U, n)) }   \
    { char row[__builtin_ctz(16) + __builtin_clz(1) + __builtin_popcount(7) + __builtin_bswap32(1 << 24)]; \
      PUT(sizeof row) }                                                                           \
    PUT(__builtin_expect(n > 3, 0)) PUT(__builtin_expect_with_probability(n, 1, 0.9))             \
    { if (n > 63) unreachable(); if (n < 0) __builtin_trap(); __builtin_prefetch(out);            \
      __builtin_prefetch(out, 1, 0); PUT(*(const double *)__builtin_assume_aligned(state->arguments, 8)) } \
    PUT(__builtin_constant_p(3 + (int)sizeof(x))) PUT(__builtin_constant_p(HEARTS)) PUT(__builtin_constant_p(x)) \
    PUT(__builtin_choose_expr(sizeof x == 8, x, "text")) PUT(1 + __builtin_choose_expr(0, x, (char)n)) \
    { int k = 0; __builtin_choose_expr(0, k++, k) += 5; PUT(k) }                                  \
    PUT(__builtin_types_compatible_p(const int, int)) PUT(__builtin_types_compatible_p(long, long long)) \
    PUT(__builtin_types_compatible_p(typeof(x), double)) PUT(__builtin_types_compatible_p(int[], int[2])) \
    PUT(__builtin_sqrt(n)) PUT(__builtin_fabsf(x)) PUT(__builtin_fma(x, y, 1)) PUT(__builtin_lround(x)) \
    PUT(__builtin_abs(n - 9)) PUT(__builtin_fmaxf(x, n))                                          \
    { char text[] = "abcdefgh", copy[9]; memset(copy, n, 9); PUT(copy[8]) __builtin_memcpy(copy, text, 9); \
      memmove(text + (n % 3), text + 1, 5); PUT(text[1]) PUT(text[4]) PUT(memcmp(text, copy, 9) < 0) \
      __builtin_memset(text, 200, n % 2); PUT(__builtin_memcmp(text, copy, 9) > 0) }              \
    ONLY_IN_GCC(PUT)

#ifdef __clang__
#define ONLY_IN_GCC(PUT)
#else
#define STDC(PUT, name) PUT(__builtin_stdc_##name((uint8_t)mixed)) PUT(__builtin_stdc_##name(mixed >> 1))
#define ONLY_IN_GCC(PUT)                                                                     \
    PUT(__builtin_clzg((uint8_t)n, -1)) PUT(__builtin_ctzg(mixed, 99)) PUT(__builtin_clrsbg((short)mixed)) \
    PUT(__builtin_ffsg((int8_t)mixed)) PUT(__builtin_popcountg(mixed)) PUT(__builtin_parityg(narrow)) \
    STDC(PUT, leading_zeros) STDC(PUT, leading_ones) STDC(PUT, trailing_zeros) STDC(PUT, trailing_ones) \
    STDC(PUT, first_leading_one) STDC(PUT, first_leading_zero) STDC(PUT, first_trailing_one)      \
    STDC(PUT, first_trailing_zero) STDC(PUT, count_ones) STDC(PUT, count_zeros)                   \
    STDC(PUT, has_single_bit) STDC(PUT, bit_width) STDC(PUT, bit_floor)                           \
    PUT(__builtin_add_overflow_p(n, 200, (uint8_t)0)) PUT(__builtin_sub_overflow_p(n, 9, 0U))     \
    PUT(__builtin_mul_overflow_p(n, n - 9, (int8_t)0))                                            \
    PUT(__builtin_stdc_bit_ceil((uint8_t)n)) PUT(__builtin_stdc_bit_ceil(mixed >> 1))             \
    PUT(__builtin_stdc_rotate_left(narrow, n)) PUT(__builtin_stdc_rotate_right((uint16_t)mixed, n))
#endif

/* Each row has 8 bytes of device memory to itself, at `spare`. Narrow types get its last ones. */
#define LAST(T) ((T *)(spare + 1) - 1)
#define MOVES(PUT, T, place, a, b)                                                                \
    T *at = place, seen = a, next = b;                                                            \
    __atomic_store_n(at, a, __ATOMIC_RELEASE); PUT(__atomic_exchange_n(at, b, __ATOMIC_ACQ_REL))  \
    PUT(__atomic_compare_exchange_n(at, &seen, a, false, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)) PUT(seen) \
    PUT(__atomic_compare_exchange_n(at, &seen, a, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))     \
    PUT(__atomic_load_n(at, __ATOMIC_ACQUIRE))
#define SUMS(PUT, a, b)                                                                           \
    PUT(__atomic_fetch_add(at, b, __ATOMIC_RELAXED)) PUT(__atomic_sub_fetch(at, a, __ATOMIC_SEQ_CST)) \
    PUT(__atomic_min_fetch(at, a, __ATOMIC_RELAXED)) PUT(__atomic_fetch_max(at, b, __ATOMIC_RELEASE)) PUT(*at)
#define BITWISE(PUT)                                                                              \
    PUT(__atomic_or_fetch(at, n, __ATOMIC_RELAXED)) PUT(__atomic_fetch_xor(at, 0x55, __ATOMIC_CONSUME)) \
    PUT(__atomic_and_fetch(at, ~8, __ATOMIC_RELAXED)) PUT(__atomic_nand_fetch(at, 99, __ATOMIC_RELAXED))
#define INTEGER_ATOMICS(PUT, T, place) { MOVES(PUT, T, place, (int)x, (int)y) SUMS(PUT, (int)x, n) BITWISE(PUT) }

#define INTEGER_ATOMICS_C(PUT)                                                                    \
    *spare = -1.1; INTEGER_ATOMICS(PUT, int8_t, LAST(int8_t) - 1) PUT(*LAST(uint32_t))            \
    INTEGER_ATOMICS(PUT, uint16_t, LAST(uint16_t)) PUT(*LAST(uint32_t))                           \
    INTEGER_ATOMICS(PUT, int, LAST(int)) INTEGER_ATOMICS(PUT, unsigned, LAST(unsigned))           \
    INTEGER_ATOMICS(PUT, long, LAST(long)) { short own; INTEGER_ATOMICS(PUT, short, &own) }       \
    { volatile uint64_t *at = LAST(uint64_t); *at = n; PUT(__atomic_fetch_sub(at, 9, n % 6))      \
      PUT(__atomic_fetch_min(at, 20, 0)) PUT(__atomic_max_fetch(at, -1, 0) == UINT64_MAX)         \
      PUT(__atomic_add_fetch(at, n, 0) % 99) PUT(__atomic_fetch_or(at, 64, 0) % 99)               \
      PUT(__atomic_fetch_and(at, 99, 0) % 99) PUT(__atomic_xor_fetch(at, 3, 0))                   \
      PUT(__atomic_fetch_nand(at, 7, 0)) }                                                        \
    { double **at = LAST(double *), *seen = NULL; __atomic_store_n(at, NULL, __ATOMIC_RELAXED);   \
      PUT(__atomic_compare_exchange_n(at, &seen, spare, false, 0, 0))                             \
      PUT(__atomic_add_fetch(at, 16, 0) - spare) PUT(__atomic_fetch_sub(at, 8, 0) - spare)        \
      PUT(__atomic_exchange_n(at, 0, 0) - spare) PUT(!__atomic_load_n(at, 0)) }                   \
    { struct { _Alignas(8) int a; float b; } one = {n, x}, two = {}, old, *at = (typeof(at))spare; \
      __atomic_store(at, &one, __ATOMIC_SEQ_CST); PUT(__atomic_compare_exchange(at, &two, &one, false, 0, 0)) \
      two.a++; __atomic_exchange(at, &two, &old, 0); PUT(old.b) __atomic_load(at, &old, __ATOMIC_SEQ_CST); PUT(old.a) } \
    { bool *flag = LAST(bool); __atomic_clear(flag, __ATOMIC_RELEASE); PUT(__atomic_test_and_set(flag, __ATOMIC_ACQUIRE)) \
      PUT(__atomic_test_and_set(flag, 0)) __atomic_thread_fence(__ATOMIC_SEQ_CST); __atomic_signal_fence(__ATOMIC_ACQ_REL); } \
    PUT(__atomic_always_lock_free(8, 0)) PUT(__atomic_always_lock_free(32, 0)) PUT(__atomic_is_lock_free(4, NULL))

#define FLOAT_ATOMICS(PUT, T, tiny)                                                               \
    { MOVES(PUT, T, LAST(T), x, y) SUMS(PUT, x, y) *at = tiny;                                    \
      PUT(__atomic_add_fetch(at, tiny * n, 0)) PUT(__atomic_fetch_sub(at, 0, 0)) PUT(*at)         \
      *at = NAN; PUT(__atomic_max_fetch(at, x, 0)) PUT(__atomic_min_fetch(at, NAN, 0))            \
      *at = 0; __atomic_fetch_min(at, -0.0, 0); PUT(1.0 / *at) __atomic_fetch_max(at, 0, 0); PUT(1.0 / *at) }

#define FLOAT_ATOMICS_C(PUT)                                                                      \
    FLOAT_ATOMICS(PUT, float, 1e-42F) FLOAT_ATOMICS(PUT, double, 1e-320)                          \
    FLOAT_ATOMICS(PUT, weir_half, 1e-7F) FLOAT_ATOMICS(PUT, weir_bfloat16, 1e-40F)                \
    { float *at = LAST(float); *at = 0x1.fp-127F; PUT(__atomic_add_fetch(at, ldexpf(-1, -n - 70), 0)) PUT(*at) \
      *at = 0x1.000002p-110F; __atomic_fetch_sub(at, 0x1p-110F, 0); PUT(*at) }                    \
    { float own = x; PUT(__atomic_fetch_add(&own, y, 0)) PUT(own) }

WEIR_STRUCT(sample, _Float16 level; __bf16 gain; union { weir_half number; uint16_t bits; } as;)
WEIR_FUNCTION(square, weir_half, (weir_half h), return h * h;)

#ifdef __clang__
#define BFLOAT_TENTH ((__bf16)0.1)
#else
#define BFLOAT_TENTH 0.1bf16
#endif
#define HALF_KIND(v) _Generic((v), _Float16: 1, __bf16: 2, float: 3, double: 4, default: 5)
#define HALF(PUT, H, tenth)                                                                       \
    { H a = x, b = y, c = n; PUT(a) PUT(a + b) PUT((a * b) + c) PUT((H)(a * b) - c) PUT(a / 3)    \
      PUT(4097 - a) PUT(a * 0.1F) PUT(a * 0.1) PUT(-a) PUT(a < b) PUT(a == x) PUT(!a) PUT(a && n) \
      PUT((H)(0x1p-30 * x * x)) PUT((H)(n * 0x1234567L)) PUT((H)(n + 2049U)) PUT((int)(c * tenth)) \
      PUT(tenth) PUT((H)tenth) PUT(HALF_KIND(a + 1)) PUT(HALF_KIND(a + 1.0F)) PUT(sqrtf(c * 3))   \
      PUT(!!isinf(a * a)) PUT(!!isnan(a)) PUT(!!isnormal((H)(c * 1e-5))) PUT(!!signbit(a))                    \
      PUT(1.0 * (a > 0 ? a : 0)) PUT(n % 2 ? a : n % 3 ? b * c : 0.1F) PUT((H)LARGER(a, b + 1))   \
      { auto t = a * b; PUT(t) typeof(a + 1) u = x; PUT(u) float f = a * b; f += c; PUT(f) }      \
      { a += b; PUT(a) a *= 0.3; PUT(a) a /= 7; a -= tenth; PUT(a++) PUT(--a) int k = n; k += c * tenth; PUT(k) } \
      { static const H table[] = {1, -0.1, 65519, 1e5F, 3e-8, 1e-5, tenth * 3, 1 + 0x1.00000001p-11, -NAN}; \
        PUT(table[n % 9]) constexpr H fixed = 0.375; static const float wide = fixed; PUT(wide) } }

#define HALVES_C(PUT)                                                                             \
    HALF(PUT, _Float16, 0.1f16) HALF(PUT, __bf16, BFLOAT_TENTH) PUT(square(x)) PUT(0x1f16)             \
    PUT(0x1p-3F16) PUT(__FLT16_MAX__)                                                             \
    { sample s = {x, y}, *at = n % 2 ? &s : 0; s.as.number = n; PUT(s.level) PUT(s.gain)          \
      PUT(s.as.bits) PUT(sizeof(sample)) PUT(at ? 1.0F * at->level : 0) PUT(sizeof(_Float16 *)) }
// clang-format on
// NOLINTEND

#endif
