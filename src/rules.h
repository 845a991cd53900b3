/** For checkers, which return the text of the first invariant that does not hold, or NULL. */
#ifndef WEIR_SRC_RULES_H
#define WEIR_SRC_RULES_H

/** Runs another checker. */
#define RULES(check)                   \
    do {                               \
        const char *broken_ = (check); \
        if (broken_) {                 \
            return broken_;            \
        }                              \
    } while (0)

#define RULE(condition)        \
    do {                       \
        if (!(condition)) {    \
            return #condition; \
        }                      \
    } while (0)

#endif
