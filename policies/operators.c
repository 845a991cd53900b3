#include "policies/operators.h"

#define BUILTIN(name) (1U << WEIR_BUILTIN_##name)
#define COMBINING (BUILTIN(PLUS) | BUILTIN(MULTIPLIES) | BUILTIN(MIN) | BUILTIN(MAX))
#define BOOL_ELEMENT ((weir_element){sizeof(bool), WEIR_BOOL})

static_assert(WEIR_MAX_VALUE_BYTES == KERNEL_VALUE_BYTES, "one limit");
static_assert(WEIR_BUILTIN_MAX - WEIR_BUILTIN_PLUS == KERNEL_MAX - KERNEL_PLUS, "one order");

typedef struct role {
    int place;
    const char *name;
    unsigned builtins;
    const char *choices;
    weir_element x, y, out;
} role;

/* Numbers convert as in C. A struct must be the same one, which here means the same size. */
static weir_status check_passing(const weir_operator *op, weir_element own, weir_element given,
                                 const char *what) {
    if (own.size) {
        TRY(weir_check_element(own, what));
    }
    bool numbers = own.type != WEIR_OTHER && given.type != WEIR_OTHER;
    if (!numbers && (own.type != given.type || own.size != given.size)) {
        static const char *const kinds[] = {"nothing", "a struct", "a number"};
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "%s of the operator %s is %s of %u bytes, where this call has %s of %u", what,
                    op->name, kinds[(own.size > 0) + (own.type != WEIR_OTHER)], own.size,
                    kinds[(given.size > 0) + (given.type != WEIR_OTHER)], given.size);
    }
    if (own.size > WEIR_MAX_VALUE_BYTES) {
        return FAIL(
            WEIR_INVALID_ARGUMENT,
            "%s of the operator %s has %u bytes, and the limit is %d; work on indices instead",
            what, op->name, own.size, WEIR_MAX_VALUE_BYTES);
    }
    return WEIR_OK;
}

static weir_status check_definition(const weir_operator *op, const role *r) {
    if (!op->name || !op->result || !op->parameters[0] || !op->state || !op->body || !op->on_host ||
        op->state_size > WEIR_MAX_VALUE_BYTES) {
        return FAIL(WEIR_INVALID_ARGUMENT, "the definition of %s is not whole", r->name);
    }
    TRY(check_passing(op, op->parameter_elements[0], r->x, "the first parameter"));
    TRY(check_passing(op, op->parameter_elements[1], r->y, "the second parameter"));
    return check_passing(op, op->result_element, r->out.size ? r->out : op->result_element,
                         "the result");
}

/* An integer that a parameter cannot hold wraps around. Read as a float, it would not. */
static weir_status check_widened(const job *j, const weir_operator *op) {
    weir_type stored = j->in[0].array.element.type;
    weir_type parameter = op->parameter_elements[0].type;
    if (j->in[0].as.type >= WEIR_FLOAT && stored < WEIR_FLOAT && parameter > WEIR_BOOL &&
        parameter < WEIR_FLOAT && !WEIR_HOLDS(parameter, stored)) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "with an output of floats, the parameter of the operator %s must hold every "
                    "value of %s",
                    op->name, j->in[0].name);
    }
    return WEIR_OK;
}

static weir_status use(job *j, const weir_op *op, role r) {
    j->ops[r.place] = op;
    if (op->definition) {
        TRY(check_definition(op->definition, &r));
        return r.place == TESTS && r.x.type == j->in[0].as.type ? check_widened(j, op->definition)
                                                                : WEIR_OK;
    }
    if (op->builtin > WEIR_BUILTIN_DESCENDING || !(r.builtins >> op->builtin & 1)) {
        return FAIL(WEIR_INVALID_ARGUMENT, "%s must be %sone from WEIR_OP()", r.name, r.choices);
    }
    if (r.x.type == WEIR_OTHER || r.out.type == WEIR_OTHER || (r.y.size && r.y.type != r.x.type)) {
        return FAIL(
            WEIR_INVALID_ARGUMENT,
            "%s is built in, so it needs numbers of one type; for others use one from WEIR_OP()",
            r.name);
    }
    TRY(weir_check_element(r.x, r.name));
    TRY(weir_check_element(r.out, r.name));
    if (op->builtin <= WEIR_BUILTIN_MAX) {
        /* A bool travels as a byte that is 0 or 1. */
        static const unsigned char in_bool[] = {KERNEL_MAX, KERNEL_MINUS, KERNEL_MIN, KERNEL_MIN,
                                                KERNEL_MAX};
        size_t operation = op->builtin - WEIR_BUILTIN_PLUS;
        j->a.operators[r.place] =
            r.out.type == WEIR_BOOL ? in_bool[operation] : (unsigned char)operation;
        return operation == KERNEL_MINUS && r.out.type == WEIR_BOOL
                   ? FAIL(WEIR_INVALID_ARGUMENT, "WEIR_MINUS does not work in bool")
                   : WEIR_OK;
    }
    bool orders = op->builtin >= WEIR_BUILTIN_ASCENDING;
    j->a.flags |= WEIR_WIDEST(r.x.type) == WEIR_DOUBLE ? KERNEL_FLOAT_KEYS : 0;
    j->a.flags |= r.x.type == WEIR_BFLOAT16 ? KERNEL_BFLOAT_KEYS : 0;
    j->a.flags |= orders && WEIR_WIDEST(r.x.type) == WEIR_INT64 ? KERNEL_SIGNED_KEYS : 0;
    j->a.flags |= op->builtin == WEIR_BUILTIN_DESCENDING ? KERNEL_DESCENDING : 0;
    return WEIR_OK;
}

weir_status weir_use_transform(job *j, const weir_op *op, weir_element x, weir_element y,
                               weir_element out) {
    const char *choices =
        y.size ? "WEIR_PLUS, WEIR_MINUS, WEIR_MULTIPLIES, WEIR_MIN, WEIR_MAX or " : "";
    return use(j, op,
               (role){TESTS, "the transform", y.size ? COMBINING | BUILTIN(MINUS) : 0, choices, x,
                      y, out});
}

weir_status weir_use_predicate(job *j, const weir_op *op, weir_element x) {
    return use(j, op,
               (role){TESTS, "the test", BUILTIN(NONZERO), "WEIR_NONZERO or ", x, NO_ELEMENT,
                      BOOL_ELEMENT});
}

weir_status weir_use_equality(job *j, const weir_op *op, weir_element x, weir_element y) {
    return use(j, op,
               (role){TESTS, "the test for sameness", BUILTIN(EQUAL), "WEIR_EQUAL or ", x, y,
                      BOOL_ELEMENT});
}

weir_status weir_use_order(job *j, const weir_op *op, weir_element x) {
    return use(j, op,
               (role){TESTS, "the order", BUILTIN(ASCENDING) | BUILTIN(DESCENDING),
                      "WEIR_ASCENDING, WEIR_DESCENDING or ", x, x, BOOL_ELEMENT});
}

weir_status weir_use_combiner(job *j, const weir_op *op, weir_element total) {
    return use(j, op,
               (role){COMBINES, "the operator", COMBINING,
                      "WEIR_PLUS, WEIR_MULTIPLIES, WEIR_MIN, WEIR_MAX or ", total, total, total});
}

weir_status weir_use_generator(job *j, const weir_op *op, int input) {
    const char *name = j->in[input].name;
    TRY(use(j, op,
            (role){FIRST_INPUT + input, name, 0, "a pointer, or an operator of the index: ",
                   SIZE_ELEMENT, NO_ELEMENT, NO_ELEMENT}));
    if (op->definition->result_element.size == 0) {
        return FAIL(WEIR_INVALID_ARGUMENT, "the operator %s returns nothing, so it cannot be %s",
                    op->definition->name, name);
    }
    return WEIR_OK;
}

static const char *const number_names[] = {NULL,  "bool", "u8",  "u16", "u32", "u64", "i8",
                                           "i16", "i32",  "i64", "f32", "f64", "f16", "bf16"};

const char *weir_spell_exactly(weir_type type) {
    return number_names[type];
}

const char *weir_spell_type(const job *j, weir_element e, const char *if_struct) {
    if (e.type == WEIR_OTHER) {
        return e.size ? if_struct : "none";
    }
    return number_names[e.type == WEIR_BOOL && !is_custom(j) ? WEIR_UINT8 : e.type];
}

const char *weir_spell_word(size_t size) {
    if (size == 0) {
        return "none";
    }
    return size == 16 ? "u128" : number_names[WEIR_UINT8 + __builtin_ctzll(size)];
}

const char *weir_spell_signless(weir_element e) {
    return e.type >= WEIR_FLOAT ? number_names[e.type] : weir_spell_word(e.size);
}

const char *weir_spell_number(size_t number) {
    static const char *const numbers[] = {"0", "1",  "2",  "3",  "4",  "5",  "6",  "7",        "8",
                                          "9", "10", "11", "12", "13", "14", "15", [23] = "23"};
    return numbers[number];
}

const char *weir_spell_tested(const job *j, weir_element e) {
    return j->ops[TESTS]->definition ? weir_spell_type(j, e, "op0::first")
                                     : weir_spell_word(e.size);
}

const char *weir_spell_ordered(const job *j, weir_element e) {
    if (j->ops[TESTS]->definition) {
        return weir_spell_type(j, e, "op0::first");
    }
    return e.type == WEIR_BFLOAT16 ? "f16" : weir_spell_signless(e); /* A flag says which. */
}

void weir_spell_combiner(const job *j, weir_element in, weir_element total, kernel_name *name) {
    name->a = weir_spell_type(j, in, "op1::result");
    name->t = weir_spell_type(j, total, "op1::result");
    if (j->ops[COMBINES]->definition) {
        name->g = "op1";
    } else if (is_custom(j) || j->readers[0].from || j->readers[1].from) {
        static const char *const fixed[] = {"plus<$t>", NULL, "multiplies<$t>", "min<$t>",
                                            "max<$t>"};
        name->g = fixed[j->a.operators[COMBINES]];
    } else if (j->a.operators[COMBINES] != KERNEL_PLUS) {
        name->g = "any<$t,1>";
    } else {
        name->g = "plus<$t>";
        name->t = weir_spell_signless(total);
        name->a = in.size == total.size ? name->t : name->a;
    }
}
