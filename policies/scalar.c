#include "policies/scalar.h"

#include <math.h>
#include <string.h>

#include "src/status.h"

weir_status weir_check_element(weir_element element, const char *name) {
    if (element.type > WEIR_BFLOAT16 || element.size == 0 ||
        (element.type != WEIR_OTHER && element.size != WEIR_TYPE_SIZE(element.type))) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "%s has the tag %u and elements of %u bytes, which is no type", name,
                    element.type, element.size);
    }
    return WEIR_OK;
}

/* By its bits: a cast would call a helper that older compilers' libgcc lacks, in a static link. */
static uint16_t to_bfloat16(long double x) {
    float near = (float)x;
    uint32_t bits = 0;
    memcpy(&bits, &near, sizeof bits);
    if (isnan(near)) {
        return (uint16_t)(bits >> 16);
    }
    if (near !=
        x) { /* Towards zero, with the last bit set. Rounding that again is rounding once. */
        bits = (bits - (fabsl(near) > fabsl(x))) | 1;
    }
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/* A long double holds every scalar exactly, so each is rounded only once. */
static void write_float(weir_scalar s, weir_type type, void *to) {
    long double x = s.type == WEIR_INT64 ? (long double)s.as.i : (long double)s.as.u;
    x = s.type == WEIR_DOUBLE ? s.as.f : x;
    if (type == WEIR_FLOAT) {
        memcpy(to, &(float){(float)x}, sizeof(float));
    } else if (type == WEIR_DOUBLE) {
        memcpy(to, &(double){s.type == WEIR_DOUBLE ? s.as.f : (double)x}, sizeof(double));
    } else if (type == WEIR_HALF) {
        memcpy(to, &(weir_half){(weir_half)x}, sizeof(weir_half));
    } else {
        memcpy(to, &(uint16_t){to_bfloat16(x)}, sizeof(uint16_t));
    }
}

static double read_float(const void *from, weir_type type) {
    union {
        double wide;
        float plain;
        weir_half half;
        uint32_t bits;
    } x = {};
    memcpy(&x, from, WEIR_TYPE_SIZE(type));
    if (type == WEIR_HALF) {
        return (double)x.half;
    }
    if (type == WEIR_BFLOAT16) {
        x.bits <<= 16; /* It is the upper half of a float. */
    }
    return type == WEIR_DOUBLE ? x.wide : x.plain;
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
        return FAIL(WEIR_INVALID_ARGUMENT, "%s must be a number, and has the tag %lld", name,
                    (long long)scalar->type);
    }
    if (WEIR_WIDEST(type) == WEIR_DOUBLE) {
        double rounded = 0;
        write_float(*scalar, type, &rounded);
        *scalar = weir_scalar_double(read_float(&rounded, type));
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

weir_status weir_scalar_store(weir_scalar scalar, weir_element element, const char *name,
                              void *to) {
    if (element.type != WEIR_OTHER) {
        TRY(weir_scalar_convert(&scalar, element.type, name));
        // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): callers check the tag.
        weir_number_write(scalar, element.type, to);
    } else if (scalar.type == WEIR_OTHER && scalar.as.other) {
        memcpy(to, scalar.as.other, element.size);
    } else {
        return FAIL(WEIR_INVALID_ARGUMENT, "%s must be a struct, like the elements", name);
    }
    return WEIR_OK;
}

weir_scalar weir_number_read(const void *from, weir_type type) {
    if (WEIR_WIDEST(type) == WEIR_DOUBLE) {
        return weir_scalar_double(read_float(from, type));
    }
    size_t size = WEIR_TYPE_SIZE(type);
    uint64_t bits = 0;
    memcpy(&bits, from, size);
    uint64_t sign = UINT64_C(1) << (((8 * size) - 1) % 64);
    return WEIR_WIDEST(type) == WEIR_INT64 ? weir_scalar_int((int64_t)((bits ^ sign) - sign))
                                           : weir_scalar_uint(bits);
}

void weir_number_write(weir_scalar number, weir_type type, void *to) {
    bool is_float = number.type == WEIR_DOUBLE;
    if (WEIR_WIDEST(type) == WEIR_DOUBLE) {
        write_float(number, type, to);
        return;
    }
    if (type == WEIR_BOOL) {
        number.as.u = is_float ? number.as.f != 0 : number.as.u != 0;
    } else if (is_float) {
        number.as.u = number.as.f < 0 ? (uint64_t)(int64_t)number.as.f : (uint64_t)number.as.f;
    }
    memcpy(to, &number.as, WEIR_TYPE_SIZE(type));
}
