#include "tests/algorithms/other_file.h"

// clang-format off
WEIR_TYPEDEF(number, float)
WEIR_STRUCT(box, number value;)
WEIR_ENUM(factor, ONCE = 1)
WEIR_FUNCTION(scaled, point, (point p), box b = {(number)ONCE * p.x}; return (point){b.value, p.y};)
WEIR_OPERATOR(sum, point, (point a, point b), (), return scaled((point){a.x + b.x, a.y + b.y});)
// clang-format on

weir_op other_files_sum(void) {
    return WEIR_OP(sum);
}
