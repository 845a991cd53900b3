/*
 * logged_program STEP...
 * A program for test_log_ends.py, which sets WEIR_LOG_FILE. A number makes that many allocations.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <weir/weir.h>

static void allocate(long count) {
    for (long i = 0; i < count; i++) {
        void *ptr = NULL;
        if (weir_alloc(NULL, (size_t)count, NULL, &ptr) != WEIR_OK ||
            weir_free(NULL, ptr, (size_t)count, NULL) != WEIR_OK) {
            fprintf(stderr, "%s\n", weir_last_error());
            exit(EXIT_FAILURE);
        }
    }
}

/* They end as those of Python's multiprocessing do. */
static void run_workers_in_turn(void) {
    for (long count = 1; count <= 3; count++) {
        if (fork() == 0) {
            allocate(count);
            _exit(0);
        }
        wait(NULL);
    }
}

static void write_to_log(const char *mode, const char *text) {
    const char *path = getenv("WEIR_LOG_FILE");
    FILE *file = path ? fopen(path, mode) : NULL;
    if (!file || fputs(text, file) < 0 || fclose(file) != 0) {
        exit(EXIT_FAILURE);
    }
}

static void take_step(const char *step) {
    if (strcmp(step, "fail") == 0) {
        weir_alloc(NULL, (size_t)1 << 50, NULL, &(void *){NULL});
    } else if (strncmp(step, "signal=", strlen("signal=")) == 0) {
        int number = (int)strtol(step + strlen("signal="), NULL, 10);
        setrlimit(RLIMIT_CORE, &(struct rlimit){});
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    } else if (strcmp(step, "_exit") == 0) {
        _exit(0);
    } else if (strcmp(step, "workers") == 0) {
        run_workers_in_turn();
    } else if (strcmp(step, "cut") == 0) {
        write_to_log("w", "");
    } else if (strcmp(step, "note") == 0) {
        write_to_log("a", "a note\n");
    } else if (strcmp(step, "fill-disk") == 0) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){5000, RLIM_INFINITY});
    } else if (strcmp(step, "talk") == 0) {
        fputs("the program's own line\n", stderr);
    } else {
        allocate(strtol(step, NULL, 10));
    }
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        take_step(argv[i]);
    }
    return 0;
}
