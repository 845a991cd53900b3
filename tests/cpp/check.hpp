/* What the C++ headers' tests share. They are plain programs, since nvcc builds one of them. */
#ifndef WEIR_TESTS_CPP_CHECK_HPP
#define WEIR_TESTS_CPP_CHECK_HPP

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <weir/handle.hpp>
#include <weir/weir.h>

#define EXPECT(...) expect((__VA_ARGS__), #__VA_ARGS__, __LINE__)

inline void expect(bool holds, const char *text, int line) {
    if (!holds) {
        std::fprintf(stderr, "line %d: %s\n", line, text);
        std::exit(EXIT_FAILURE);
    }
}

template <class Error, class Call> bool throws(const char *words, Call call) {
    try {
        call();
    } catch (const Error &error) {
        return std::strstr(error.what(), words) != nullptr;
    }
    return false;
}

inline weir_stats stats_of(weir_resource *resource) {
    weir_stats stats;
    weir::check(weir_get_stats(resource, &stats));
    return stats;
}

/* The body of main. Without a GPU the tests are skipped. */
inline int run_on_gpu(void (*tests)()) {
    constexpr int skipped = 77;
    if (weir_set_backend(WEIR_BACKEND_CUDA) == WEIR_NO_DEVICE) {
        return skipped;
    }
    tests();
    return EXIT_SUCCESS;
}

#endif
