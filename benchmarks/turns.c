#include "benchmarks/turns.h"

#include <stdio.h>

#include "benchmarks/clock.h"

static constexpr double TURN_MICROSECONDS = 4000;

double time_call(side *timed, task prepare) {
    const char *error = prepare.run ? prepare.run(prepare.argument) : nullptr;
    double start = seconds();
    if (!error) {
        error = timed->call.run(timed->call.argument);
    }
    double taken = 1e6 * (seconds() - start);
    if (error) {
        snprintf(timed->error, sizeof timed->error, "%s", error);
    }
    return taken;
}

static void take_turn(side *timed, task prepare) {
    double spent = 0;
    for (int i = 0; i < MOST_CALLS_IN_A_TURN && spent < TURN_MICROSECONDS && !*timed->error; i++) {
        double taken = time_call(timed, prepare);
        timed->microseconds[timed->calls++] = taken;
        spent += taken;
    }
}

void take_turns(side *sides, size_t count, task prepare) {
    for (size_t turn = 0; turn < TURNS * count; turn++) {
        take_turn(&sides[turn % count], prepare);
    }
}

void print_samples(const side *timed) {
    printf("[");
    for (size_t i = 0; i < timed->calls; i++) {
        printf("%s%.2f", i ? ", " : "", timed->microseconds[i]);
    }
    printf("]");
}
