/* The `weir` command. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"

static const char usage[] =
    "usage: weir replay LOG [--resource NAME]... [--max-bytes N] [--json]\n"
    "       weir info\n"
    "\n"
    "replay  plays an allocation log (RMM's CSV, plain or gzip; - is standard input) with its\n"
    "        streams and threads, and prints time per call, peak live and peak held bytes.\n"
    "        It exits 0 if all fitted, 1 if not, and 2 on bad input.\n"
    "  --resource NAME  pool (the default), cuda or async; repeat it to compare\n"
    "  --max-bytes N    the room that each resource gets, such as 1073741824 or 1.5GiB\n"
    "  --json           one JSON object a line, in place of the table\n"
    "info    shows the version, the back end and its devices.\n";

int command_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("weir: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
    return EXIT_BAD_INPUT;
}

bool command_start_backend(void) {
    weir_backend backend = WEIR_BACKEND_CUDA;
    weir_status status = weir_get_backend(&backend);
    const char *chosen = getenv("WEIR_BACKEND");
    if (status == WEIR_NO_DEVICE && !(chosen && *chosen)) {
        const char *cause = weir_last_error();
        command_fail("%.*s, so this runs on the host back end", (int)strcspn(cause, ";"), cause);
        status = weir_set_backend(WEIR_BACKEND_HOST);
    }
    if (status != WEIR_OK) {
        command_fail("%s", weir_last_error());
    }
    return status == WEIR_OK;
}

const char *command_backend_name(void) {
    weir_backend backend = WEIR_BACKEND_CUDA;
    weir_get_backend(&backend);
    return backend == WEIR_BACKEND_HOST ? "host" : "cuda";
}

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
    if (strcmp(argv[1], "replay") == 0) {
        return command_replay(argc - 1, argv + 1);
    }
    if (strcmp(argv[1], "info") == 0) {
        return command_info(argc - 1, argv + 1);
    }
    return command_fail("there is no command \"%s\"; see weir --help", argv[1]);
}

int main(int argc, char **argv) {
    int code = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        return command_fail("cannot write the output: %s", strerror(errno));
    }
    return code;
}
