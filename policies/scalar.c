#include "policies/scalar.h"

#include <string.h>

#include "src/status.h"

weir_status weir_check_number_type(weir_type type) {
    if (type < WEIR_BOOL || type > WEIR_DOUBLE) {
        return FAIL(WEIR_INVALID_ARGUMENT, "%d is not the tag of a number type", (int)type);
    }
    return WEIR_OK;
}

static weir_scalar to_float(weir_scalar s, weir_type type) {
    /* Straight to float: by way of double, a large integer would be rounded twice. */
    if (s.type == WEIR_INT64) {
        return weir_scalar_double(type == WEIR_FLOAT ? (float)s.as.i : (double)s.as.i);
    }
    if (s.type == WEIR_UINT64) {
        return weir_scalar_double(type == WEIR_FLOAT ? (float)s.as.u : (double)s.as.u);
    }
    return weir_scalar_double(type == WEIR_FLOAT ? (float)s.as.f : s.as.f);
}

static weir_status to_whole(weir_scalar *s, const char *name) {
    double f = s->as.f;
    if (f >= 0 && f < 0x1p64 && (double)(uint64_t)f == f) {
        *s = weir_scalar_uint((uint64_t)f);
    } else if (f < 0 && f >= -0x1p63 && (double)(int64_t)f == f) {
        *s = weir_scalar_int((int64_t)f);
    } else {
        return FAIL(WEIR_INVALID_ARGUMENT, "%s, %g, is not a value of an integer type", name, f);
    }
    return WEIR_OK;
}

weir_status weir_scalar_convert(weir_scalar *scalar, weir_type type, const char *name) {
    if (scalar->type != WEIR_INT64 && scalar->type != WEIR_UINT64 && scalar->type != WEIR_DOUBLE) {
        return FAIL(WEIR_INVALID_ARGUMENT, "%s has the tag %lld, which no scalar has", name,
                    (long long)scalar->type);
    }
    if (WEIR_WIDEST(type) == WEIR_DOUBLE) {
        *scalar = to_float(*scalar, type);
        return WEIR_OK;
    }
    if (scalar->type == WEIR_DOUBLE) {
        TRY(to_whole(scalar, name));
    }
    bool is_signed = WEIR_WIDEST(type) == WEIR_INT64;
    bool negative = scalar->type == WEIR_INT64 && scalar->as.i < 0;
    uint64_t all_ones = type == WEIR_BOOL ? 1 : UINT64_MAX >> (64 - (8 * WEIR_TYPE_SIZE(type)));
    uint64_t magnitude = negative ? -scalar->as.u : scalar->as.u;
    if (magnitude > (negative || is_signed ? (all_ones / 2) + negative : all_ones)) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "%s, %s%llu, does not fit the %zu-byte type that it is for", name,
                    negative ? "-" : "", (unsigned long long)magnitude, WEIR_TYPE_SIZE(type));
    }
    *scalar = is_signed ? weir_scalar_int(scalar->as.i) : weir_scalar_uint(scalar->as.u & all_ones);
    return WEIR_OK;
}

uint64_t weir_scalar_bits(weir_scalar scalar, weir_type type) {
    if (type != WEIR_FLOAT) {
        return scalar.as.u;
    }
    float narrow = (float)scalar.as.f;
    uint32_t bits = 0;
    memcpy(&bits, &narrow, sizeof bits);
    return bits;
}
