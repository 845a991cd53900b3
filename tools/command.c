#include "tools/command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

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

int command_refuse_option(char **argv, int option) {
    if (option == ':') {
        return command_fail("%s needs a value; see weir --help", argv[optind - 1]);
    }
    /* In the middle of a word such as -json, getopt has not yet moved past it. */
    char letter[] = {'-', (char)optopt, 0};
    bool is_long = !optopt || optopt >= FIRST_LONG_OPTION;
    return command_fail("%s is not an option of %s; see weir --help",
                        is_long ? argv[optind - 1] : letter, argv[0]);
}

const char *command_one_log(int argc, char **argv) {
    if (argc - optind != 1) {
        command_fail("%s takes one log, and got %d; see weir --help", argv[0], argc - optind);
        return NULL;
    }
    return argv[optind];
}

const char *command_log_name(const char *path) {
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

void command_print_notes(const char *name, const log_summary *summary) {
    problem notes[LOG_MOST_NOTES];
    size_t count = log_notes(summary, notes);
    for (size_t i = 0; i < count; i++) {
        fprintf(stderr, "%s: %s\n", name, notes[i].text);
    }
}
