/** The log reader's fuzz target. docs/logs.md says how to run it under libFuzzer. */
#ifndef WEIR_TESTS_FUZZ_LOG_H
#define WEIR_TESTS_FUZZ_LOG_H

#include "tools/report/study.h"

/** Studies a file with these bytes. */
study *study_bytes(const void *bytes, size_t size, problem *why);

/** Studies the bytes and draws their page. Aborts if the figures disagree. False if refused. */
bool fuzz_log(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#endif
