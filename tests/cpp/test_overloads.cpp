/* In a C++ file math.h is overloaded, and an operator must choose as the host's compiler does. */
#include <cfloat>
#include <math.h> // NOLINT(modernize-deprecated-headers)

#include "check.hpp"

// NOLINTBEGIN
// clang-format off
WEIR_TYPEDEF(real, float)
WEIR_ENUM(size, SMALL, LARGE) /* It promotes to int, where C's would stay unsigned. */
WEIR_FUNCTION(root, double, (real x, size s), return sqrt(x) + (s - 1 < 0);)
WEIR_FUNCTION(doubled, real, (real x), return __atomic_add_fetch(&x, x, __ATOMIC_RELAXED);)
WEIR_OPERATOR(mixed, double, (float x), (int power;),
              return sqrt(x) + pow(x, state->power) + fmax(x, 1.0F) / 3 + abs(-x) + sizeof(x < 1) +
                     sizeof(exp(x)) + (x < DBL_MAX) + (isnan(x) ? INFINITY : 0) +
                     root(doubled(x), SMALL);)
// clang-format on
// NOLINTEND

namespace {

void tests() {
    const weir_policy policy = WEIR_DEFAULT_POLICY;
    const mixed_state state = {2, {}};
    float *in = nullptr;
    double *out = nullptr;
    double found[100];
    weir::check(weir_new(policy, &in, 100));
    weir::check(weir_new(policy, &out, 100));
    weir::check(weir_sequence(policy, in, 100, 0.25, 1));
    weir::check(weir_transform(policy, in, 100, out, WEIR_OP(mixed, 2)));
    weir::check(weir_copy(policy, out, 100, found));
    for (int i = 0; i < 100; i++) {
        EXPECT(found[i] == mixed(&state, static_cast<float>(i) + 0.25F));
    }
    weir::check(weir_delete(policy, in, 100));
    weir::check(weir_delete(policy, out, 100));
}

} // namespace

int main() {
    return run_on_gpu(tests);
}
