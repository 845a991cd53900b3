/** The `weir` command's parts. */
#ifndef WEIR_TOOLS_COMMAND_H
#define WEIR_TOOLS_COMMAND_H

#include <weir/weir.h>

enum { EXIT_DID_NOT_FIT = 1, EXIT_BAD_INPUT = 2 };

/** Prints "weir: ..." to standard error, and returns EXIT_BAD_INPUT. */
int command_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** Starts the back end: the host's, with a notice, if none was chosen and there is no GPU. */
bool command_start_backend(void);

const char *command_backend_name(void);

int command_replay(int argc, char **argv);
int command_info(int argc, char **argv);

#endif
