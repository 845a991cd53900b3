/* The `weir` command. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"
#include "tools/progress.h"

static const char usage[] =
    "usage: weir report LOG -o FILE.html\n"
    "       weir replay LOG [--resource STACK]... [--max-bytes N] [--find-room] [--json]\n"
    "       weir info\n"
    "\n"
    "LOG is an allocation log from weir or RMM: CSV, plain or gzip. - is standard input.\n"
    "\n"
    "report  draws one self-contained page: live bytes by stream, what was live at the peak and\n"
    "        at each failure, sizes, lifetimes, leaks, and a max_bytes. It needs no GPU.\n"
    "  -o, --output FILE  the page to write; - is standard output\n"
    "replay  plays the log with its streams and threads, and prints time per call, peak live\n"
    "        and peak held bytes.\n"
    "  --resource STACK   as in WEIR_RESOURCE: pool (the default), cuda, async, or layers of\n"
    "                     them; repeat it to compare\n"
    "  --max-bytes N      the room that each stack gets, such as 1073741824 or 1.5GiB\n"
    "  --find-room        also search for the smallest --max-bytes in which the log fits\n"
    "  --json             one JSON object a line, in place of the table\n"
    "info    shows the version, the back end and its devices.\n"
    "\n"
    "The exit code is 0 on success, 1 if a replay did not fit, and 2 on bad input.\n";

static int run(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        }
    }
    if (argc < 2) {
        fputs(usage, stderr);
        return EXIT_BAD_INPUT;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("weir %s\n", weir_version());
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "report") == 0) {
        return command_report(argc - 1, argv + 1);
    }
    if (strcmp(argv[1], "replay") == 0) {
        return command_replay(argc - 1, argv + 1);
    }
    if (strcmp(argv[1], "info") == 0) {
        return command_info(argc - 1, argv + 1);
    }
    return command_fail("there is no command \"%s\"; see weir --help", argv[1]);
}

int main(int argc, char **argv) {
    /* A shell that has just made a log still names it here, and logging would empty it. */
    unsetenv("WEIR_LOG_FILE");
    progress_enable();
    int code = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        return command_fail("cannot write the output: %s", strerror(errno));
    }
    return code;
}
