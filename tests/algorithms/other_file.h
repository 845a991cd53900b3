/** Operators of a second file, whose declarations have the same names as test_declarations.c's. */
#ifndef WEIR_TESTS_ALGORITHMS_OTHER_FILE_H
#define WEIR_TESTS_ALGORITHMS_OTHER_FILE_H

#include <weir/weir.h>

/* Both files mean the same by these. */
// clang-format off
WEIR_TYPEDEF(coordinate, float)
WEIR_STRUCT(point, coordinate x, y;)
// clang-format on

/** Adds points. */
weir_op other_files_sum(void);

#endif
