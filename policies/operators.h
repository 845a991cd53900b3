/** Checks a job's operators against its elements, and spells both for kernel names. */
#ifndef WEIR_POLICIES_OPERATORS_H
#define WEIR_POLICIES_OPERATORS_H

#include "policies/job.h"

/* A job's places for operators: TESTS for transforms, predicates and orders, COMBINES, and one for
 * each computed input. */
enum { TESTS = 0, COMBINES = 1, FIRST_INPUT = 2 };

#define NO_ELEMENT ((weir_element){0, WEIR_OTHER})

/* Each of these checks an operator, and gives it to the job. An absent `y` or `out` has size 0. */

weir_status weir_use_transform(job *j, const weir_op *op, weir_element x, weir_element y,
                               weir_element out);
weir_status weir_use_predicate(job *j, const weir_op *op, weir_element x);
weir_status weir_use_equality(job *j, const weir_op *op, weir_element x, weir_element y);
weir_status weir_use_order(job *j, const weir_op *op, weir_element x);
weir_status weir_use_combiner(job *j, const weir_op *op, weir_element total);
/** For a computed input. */
weir_status weir_use_generator(job *j, const weir_op *op, int input);

/** A number's own type. */
const char *weir_spell_exactly(weir_type type);
/** The element's own type. `if_struct` is how an operator names it. */
const char *weir_spell_type(const job *j, weir_element e, const char *if_struct);
/** The unsigned type of this size. */
const char *weir_spell_word(size_t size);
/** For built-in arithmetic that wraps, and built-in orders: a float's own type, or an integer's
 * bits. */
const char *weir_spell_signless(weir_element e);
/** Up to 15. */
const char *weir_spell_number(size_t number);

/** The type of what the test at TESTS gets first: for a built-in one, bits. */
const char *weir_spell_tested(const job *j, weir_element e);
/** Likewise for an order. */
const char *weir_spell_ordered(const job *j, weir_element e);

static inline const char *spell_test(const job *j, const char *if_built_in) {
    return j->ops[TESTS]->definition ? "op0" : if_built_in;
}

/** Sets `a`, `t` and `g`, for combining elements into totals. */
void weir_spell_combiner(const job *j, weir_element in, weir_element total, kernel_name *name);

#endif
