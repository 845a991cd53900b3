/** The `weir` command's parts. */
#ifndef WEIR_TOOLS_COMMAND_H
#define WEIR_TOOLS_COMMAND_H

#include <weir/weir.h>

#include "tools/log/log.h"

enum { EXIT_DID_NOT_FIT = 1, EXIT_BAD_INPUT = 2 };

/** Options with no letter are numbered from here. */
enum { FIRST_LONG_OPTION = 256 };

/** Prints "weir: ..." to standard error, and returns EXIT_BAD_INPUT. */
int command_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** Starts the back end: the host's, with a notice, if none was chosen and there is no GPU. */
bool command_start_backend(void);

const char *command_backend_name(void);

/** For what getopt_long() returned in place of an option. Returns EXIT_BAD_INPUT. */
int command_refuse_option(char **argv, int option);

/** The one argument that follows the options. If there is not just one, says so and is NULL. */
const char *command_one_log(int argc, char **argv);

const char *command_log_name(const char *path);

/** Says on standard error what was left out of a log. */
void command_print_notes(const char *name, const log_summary *summary);

int command_report(int argc, char **argv);
int command_replay(int argc, char **argv);
int command_info(int argc, char **argv);

#endif
