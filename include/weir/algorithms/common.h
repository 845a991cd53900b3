/** What the algorithms' headers share. */
#ifndef WEIR_ALGORITHMS_COMMON_H
#define WEIR_ALGORITHMS_COMMON_H

#include <weir/operators.h>
#include <weir/policy.h>

/** Where a plain function puts its result. */
typedef enum weir_place { WEIR_ON_HOST = 0, WEIR_ON_DEVICE = 1 } weir_place;

/** For a plain function's optional array. */
#define WEIR_NO_ARRAY weir_array_of(NULL, 0, WEIR_OTHER)

#define WEIR_OUT_(p) (WEIR_REQUIRE_WRITABLE_(p), WEIR_ARRAY(p))
#define WEIR_OUT_LIKE_(p, in) (WEIR_REQUIRE_SAME_(p, in), WEIR_OUT_(p))
#define WEIR_IN_LIKE_(p, in) (WEIR_REQUIRE_SAME_(p, in), WEIR_ARRAY(p))
#define WEIR_NUMBERS_(p) (WEIR_REQUIRE_NUMBER_(p), WEIR_ARRAY(p))

#define WEIR_INDICES_(p)                                                                    \
    (WEIR_REQUIRE_(WEIR_IS_NUMBER_(p) && WEIR_TYPE_OF(p) < WEIR_FLOAT && sizeof(*(p)) >= 4, \
                   "indices must be integers of 32 or 64 bits"),                            \
     WEIR_ARRAY(p))

#define WEIR_TOTALS_(p, in)                                                                   \
    (WEIR_REQUIRE_(WEIR_IS_NUMBER_(in) ? WEIR_TYPE_OF(p) == WEIR_TYPE_OF(in) ||               \
                                             WEIR_TYPE_OF(p) == WEIR_WIDEST(WEIR_TYPE_OF(in)) \
                                       : WEIR_COMPATIBLE_(p, in),                             \
                   "totals must have the element's type, or the widest of its kind"),         \
     WEIR_OUT_(p))

#define WEIR_RESULT_(p, T, tag)                                           \
    (WEIR_REQUIRE_(WEIR_TYPE_OF(p) == (tag), "the result must be a " #T), \
     WEIR_REQUIRE_WRITABLE_(p), (T *)(p))
#define WEIR_SIZES_(p) WEIR_RESULT_(p, size_t, WEIR_UINT64)

#endif
