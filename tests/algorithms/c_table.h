/**
 * Each kind of C that an operator may hold, as statements that PUT values. They see `x` and `y`, of
 * the type under test and between -1000 and 1000, and the int `n`, between 0 and 63.
 */
#ifndef WEIR_TESTS_ALGORITHMS_C_TABLE_H
#define WEIR_TESTS_ALGORITHMS_C_TABLE_H

#include <assert.h>
#include <iso646.h>
#include <limits.h>
#include <stdalign.h>

#include <weir/weir.h>

// clang-format off
WEIR_STRUCT(pair, short low; double high;)
WEIR_STRUCT(nest, pair two[2]; unsigned small : 3; int signed_bits : 5; _Bool flag;
            union { float number; uint32_t bits; } as; _Alignas(16) char text[5];)

#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define KIND(v) _Generic((v), int: 1, unsigned: 2, long: 3, float: 4, double: 5, char: 6, _Bool: 7, default: 8)

#define ARITHMETIC_C(PUT)                                                                         \
    PUT(x + y) PUT(x - y) PUT(x * y) PUT(y ? x / y : 0) PUT(-x) PUT(x * 0.1) PUT(x * 0.1F)        \
    PUT((x * y) + x) PUT(x / 3) PUT((int)x % 7) PUT((int)x / -7) PUT((int)x >> 2) PUT(~n)         \
    PUT(1UL << n) PUT((n & 12) | (n ^ 5)) PUT(n - 40U) PUT(n - 40 < 1U) PUT(x < y) PUT(!x)        \
    PUT(x && y) PUT(x or not y) PUT((x, y)) PUT(n % 2 ? x : 1) PUT(n % 2 ? 'a' : 'b')             \
    PUT((x < y) + (x == y)) PUT(LARGER(x, 2.5F)) PUT(abs((int)x)) PUT(labs((long)x))              \
    PUT(llabs(n - 30LL)) PUT(abs(x))                                                              \
    { int k = n; PUT(k++) PUT(--k) k += x; PUT(k) k *= 0.5; PUT(k) k >>= 1; PUT(k) }              \
    { _Bool b = x; PUT(b) b += 1; PUT(b) b = 0.25; PUT(b) b -= 1; PUT(b) }

#define TYPES_C(PUT)                                                                              \
    PUT((char)(n + 100)) PUT((signed char)(n * 5)) PUT((uint8_t)(int)x) PUT((short)(n << 11))     \
    PUT((uint16_t)n * 2) PUT((int64_t)x) PUT((uint64_t)(int)x) PUT((float)x) PUT((bool)x)         \
    PUT((int_fast16_t)n) PUT((uint_least8_t)n) PUT((intmax_t)x) PUT((uintptr_t)n)                 \
    PUT((ptrdiff_t)x) PUT((size_t)n - 1) PUT((wchar_t)n) PUT(sizeof(max_align_t))                 \
    PUT('a') PUT('\377') PUT('"') PUT(L'a') PUT(017) PUT(0xFFFFFFFF) PUT(4294967295) PUT(0x1.8p3) \
    PUT(1e-45F) PUT(.5) PUT(true) PUT(INT64_MIN) PUT(UINT32_MAX) PUT(SIZE_MAX) PUT(CHAR_MIN)      \
    PUT(LLONG_MAX) PUT(INT64_C(1) << 40) PUT("a (pair){ long double"[n % 22]) PUT(sizeof "ab" "c") \
    PUT(sizeof 'a') PUT(sizeof x) PUT(sizeof(nest)) PUT(alignof(nest)) PUT(offsetof(nest, as))    \
    PUT(KIND(x)) PUT(KIND(x < y)) PUT(KIND('a')) PUT(KIND(x + 1L)) PUT(KIND((char)n))             \
    PUT(KIND(sqrt(x))) PUT(KIND((short)n)) PUT(KIND(!x)) PUT(KIND((bool)x))                       \
    { __typeof__(x < y) count = 0; count += 2; PUT(count) }                                       \
    { typedef unsigned char byte; byte b = n * 9; PUT(b) }                                        \
    { enum { RED = 3, GREEN }; int c = GREEN; PUT(c + n) PUT(RED) }                               \
    { const volatile double v = x; register int r = n; auto int a = r; PUT(v + a) }               \
    { static_assert(sizeof(int) == 4, "int"); alignas(8) char c = 3; PUT(c) }

#define STATEMENTS_C(PUT)                                                                         \
    { double sum = 0; for (int k = 0; k < n; k++) { if (k % 3) continue; if (k > 40) break;       \
                                                    sum += k * x; } PUT(sum) }                    \
    { int k = n, steps = 0; while (k > 1) { k = k % 2 ? (3 * k) + 1 : k / 2; steps++; }           \
      do { steps *= 2; } while (steps && steps < 99); PUT(steps) }                                \
    { int v = 0; switch (n % 4) { case 0: v = 1; case 1: v += 2; break; case 2:; int w = n;       \
                                  v = w; break; default: v = -1; } PUT(v) }                       \
    { int v = 1; if (n % 2) goto skipped; int w = 5; v = w; skipped: PUT(v) }                     \
    { int n = 77; { int n = 78; PUT(n) } PUT(n) }                                                 \
    { double y1 = x, j0 = y, gamma = 2, index = 3, min = 4, max = 5, threads = 6, warp = 7;       \
      PUT(y1 + j0 + gamma + index + min + max + threads + warp) }

#define OBJECTS_C(PUT)                                                                            \
    { float row[4] = {x, y}; float *at = row + 1; PUT(*at) PUT(at[1]) PUT(at - row)               \
      PUT(at == NULL) at = NULL; PUT(!at) PUT(sizeof row / sizeof *row) }                         \
    { static const short table[2][3] = {{1, 2, 3}, {4, 5}}; PUT(table[n % 2][n % 3]) }            \
    { static const float ends[] = {-INFINITY, NAN, HUGE_VAL}; PUT(ends[n % 3]) }                  \
    { char word[] = "weir"; const char *restrict at = word; PUT(at[n % 5]) }                      \
    { pair p = {x, y}, q = {.high = x}; PUT(p.low) PUT(q.low) q = p; PUT((&q)->high) }            \
    { PUT(((pair){.low = n, .high = x}).high) PUT(((struct pair){n}).high) }                      \
    { PUT(((const int[]){4, 5, n})[n % 3]) PUT((int){n}) }                                        \
    { nest s = {0}; s.small = n; s.signed_bits = n; s.flag = y; s.two[1].high = x;                \
      s.as.number = x; PUT(s.small - 9) PUT(+s.signed_bits) PUT(s.flag) PUT(s.two[1].high)        \
      PUT(s.as.bits) }                                                                            \
    { struct local { int a; float b; } l = {x, y}; PUT(l.a + l.b) l = (struct local){.b = x};  \
      PUT(l.a + l.b) }                               \
    { double d = x; uint64_t bits; memcpy(&bits, &d, sizeof bits); PUT(bits >> 40)                \
      void *any = &bits; PUT(*(unsigned char *)any) }                                             \
    PUT(__builtin_popcount(n - 9)) PUT(__builtin_popcountl(n - 9)) PUT(__builtin_popcountll(n))   \
    PUT(__builtin_clz(n + 1)) PUT(__builtin_clzl(n + 1)) PUT(__builtin_clzll(n + 1))

#define NEW_IN_C23(PUT)                                                                           \
    { auto less = x < y; less += 2; PUT(less) auto letter = 'a'; letter += 200; PUT(letter)       \
      static_assert(sizeof less == sizeof(int) && sizeof letter == sizeof(int)); }                \
    { auto narrow = (short)n; auto const same = (x == y); PUT(narrow) PUT(same)                   \
      static_assert(sizeof narrow == sizeof(short) && sizeof same == sizeof(int)); }              \
    { __auto_type none = !x; none += 5; PUT(none) auto copy = x; PUT(copy < y) PUT(copy) }        \
    { for (auto k = n > 9; k < 3; k++) n += k; PUT(n) }                                           \
    { const short fixed = n; typeof_unqual(fixed) k = fixed; k++; PUT(k) }                        \
    { constexpr int count = 0b11; constexpr auto c = 'a'; float row[count] = {}; PUT(row[2] + c) } \
    { int *at = nullptr; nullptr_t null = nullptr; PUT(at == null) PUT(KIND(true)) }              \
    { enum : uint8_t { BIG = 200 }; PUT(BIG + n) static_assert(sizeof(BIG) == 1); }               \
    { int v = 0; switch (n % 2) { case 0: v = 1; [[fallthrough]]; default: v += 2; } PUT(v) }     \
    { int lone_quote = 1'000; PUT(KIND(lone_quote)) }                                             \
    PUT(1'000) PUT(KIND(x < y)) PUT(0xFF'FF + 1'0.5F)
// clang-format on

#endif
