/** The tests' own operators and structs. */
#ifndef WEIR_TESTS_ALGORITHMS_OPERATORS_H
#define WEIR_TESTS_ALGORITHMS_OPERATORS_H

#include <math.h>

#include <weir/weir.h>

#define SMALL_LIMIT 100

/** x -> scale * x + shift. Composing such maps is associative, and not commutative. */
WEIR_STRUCT(line, uint32_t scale, shift;)
WEIR_STRUCT(colour, uint8_t red, green, blue;)
WEIR_STRUCT(record, line key; int64_t rest[15];)

WEIR_OPERATOR(compose, line, (line f, line g), (),
              return (line){.scale = f.scale * g.scale, .shift = (f.shift * g.scale) + g.shift};)
WEIR_OPERATOR(add_lines, line, (line f, line g), (),
              return (line){f.scale + g.scale, f.shift ^ g.shift};)
WEIR_OPERATOR(line_at, line, (size_t i), (uint64_t salt;),
              uint64_t r = (i + state->salt) * UINT64_C(0x9E3779B97F4A7C15);
              return (line){(uint32_t)(r >> 32) | 1, r >> 20 & UINT32_MAX};)
WEIR_OPERATOR(shade, colour, (line f), (),
              return (colour){(uint8_t)f.shift, (uint8_t)(f.shift >> 8), f.scale % 3 == 0};)
WEIR_OPERATOR(is_blue, bool, (colour c), (), return c.blue;)
WEIR_OPERATOR(same_blue, bool, (colour a, colour b), (), return a.blue == b.blue;)
WEIR_OPERATOR(darker, bool, (colour a, colour b), (), return a.red < b.red;)
WEIR_OPERATOR(weigh, double, (colour c, int x), (float weight;),
              return isnan(state->weight)
                         ? INFINITY
                         : fabs((double)state->weight) * (c.red + (x < SMALL_LIMIT));)
WEIR_OPERATOR(above, bool, (int64_t x), (int64_t limit;), return x > state->limit;)
WEIR_OPERATOR(tally_into, void, (size_t x), (unsigned *counts; size_t bins;),
              __atomic_fetch_add(&state->counts[x % state->bins], 1, __ATOMIC_RELAXED);)
WEIR_OPERATOR(record_before, bool, (record a, record b), (),
              return a.key.shift % 1000 < b.key.shift % 1000;)
WEIR_OPERATOR(later_record, record, (record a, record b), (), b.key.shift += a.key.shift; return b;)

/* Two common slips, neither of which is a strict order: `<=`, and `<` on floats with NaN. */
WEIR_OPERATOR(loosely_before, bool, (float a, float b), (bool or_equal;),
              return state->or_equal ? a <= b : a < b;)
WEIR_OPERATOR(mark, bool, (size_t i), (int *marks; int value;), state->marks[i] = state->value;
              return true;)
WEIR_OPERATOR(within, bool, (int x), (int low, high;), return x >= state->low && x < state->high;)

int only_on_the_host(int x);
WEIR_OPERATOR(broken, int, (int x), (), return only_on_the_host(x);)

#endif
