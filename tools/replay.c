/* weir replay */
#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/command.h"
#include "tools/output.h"
#include "tools/trial.h"

enum { MAX_STACKS = 64 };
enum { OPTION_RESOURCE = FIRST_LONG_OPTION, OPTION_MAX_BYTES, OPTION_FIND_ROOM, OPTION_JSON };

#define MIB (1024.0 * 1024.0)

typedef struct settings {
    const char *path;
    const char *stacks[MAX_STACKS];
    size_t stack_count;
    int stack_width; /* Of the table's first column. */
    size_t max_bytes;
    bool find_room, json;
} settings;

static bool parse_bytes(const char *text, size_t *bytes) {
    char *unit = NULL;
    long double value = isdigit((unsigned char)*text) ? strtold(text, &unit) : 0;
    if (!unit) {
        return false;
    }
    unit += *unit == ' ';
    static const char prefixes[] = "KMGT";
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        bool decimal = strcasecmp(++unit, "B") == 0;
        for (const char *p = prefixes; p <= prefix; p++) {
            value *= decimal ? 1000 : 1024;
        }
        unit += tolower((unsigned char)*unit) == 'i';
    }
    *bytes = value >= 1 && value <= PTRDIFF_MAX ? (size_t)value : 0;
    return *bytes && (!*unit || strcasecmp(unit, "B") == 0);
}

static int add_stack(settings *s, const char *text) {
    if (weir_stack_check(text) != WEIR_OK) {
        return command_fail("--resource: %s", weir_last_error());
    }
    if (s->stack_count == MAX_STACKS) {
        return command_fail("one run compares at most %d stacks", MAX_STACKS);
    }
    s->stacks[s->stack_count++] = text;
    s->stack_width = (int)strlen(text) > s->stack_width ? (int)strlen(text) : s->stack_width;
    return EXIT_SUCCESS;
}

static int take_option(settings *s, char **argv, int option) {
    switch (option) {
    case OPTION_RESOURCE:
        return add_stack(s, optarg);
    case OPTION_MAX_BYTES:
        return parse_bytes(optarg, &s->max_bytes)
                   ? EXIT_SUCCESS
                   : command_fail("--max-bytes \"%s\" is not a size such as 1073741824 or 1.5GiB",
                                  optarg);
    case OPTION_FIND_ROOM:
        s->find_room = true;
        return EXIT_SUCCESS;
    case OPTION_JSON:
        s->json = true;
        return EXIT_SUCCESS;
    default:
        return command_refuse_option(argv, option);
    }
}

/* The text that made a log names that log, and its logging layer would empty it. */
static bool writes_over(const char *stack, const char *log_path) {
    for (const char *at = stack; (at = strstr(at, "path="));) {
        at += strlen("path=");
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s", (int)strcspn(at, " ,\t\r\n"), at);
        if (output_is_input(path, log_path)) {
            return true;
        }
    }
    return false;
}

static int parse_arguments(int argc, char **argv, settings *s) {
    static const struct option options[] = {
        {"resource", required_argument, NULL, OPTION_RESOURCE},
        {"max-bytes", required_argument, NULL, OPTION_MAX_BYTES},
        {"find-room", no_argument, NULL, OPTION_FIND_ROOM},
        {"json", no_argument, NULL, OPTION_JSON},
        {}};
    for (int option = 0; (option = getopt_long(argc, argv, ":", options, NULL)) != -1;) {
        if (take_option(s, argv, option) != EXIT_SUCCESS) {
            return EXIT_BAD_INPUT;
        }
    }
    s->path = command_one_log(argc, argv);
    if (!s->path) {
        return EXIT_BAD_INPUT;
    }
    for (size_t i = 0; i < s->stack_count; i++) {
        if (writes_over(s->stacks[i], s->path)) {
            return command_fail("--resource \"%s\" would write over the log", s->stacks[i]);
        }
    }
    return s->stack_count ? EXIT_SUCCESS : add_stack(s, "pool");
}

typedef struct finding {
    const char *stack;
    outcome played;
    size_t smallest_room; /* 0 if none was sought or found. */
} finding;

static void print_json_text(const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        printf(*at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    }
}

static void print_json(const script *s, const settings *chosen, const finding *f) {
    const outcome *o = &f->played;
    fputs("{\"resource\": \"", stdout);
    print_json_text(f->stack);
    printf("\", \"backend\": \"%s\", \"fitted\": %s, \"events\": %zu, "
           "\"streams\": %u, \"threads\": %u, \"peak_live_bytes\": %" PRIu64
           ", \"peak_held_bytes\": %zu, \"ns_per_call\": %.1f, \"cold_ns_per_call\": %.1f",
           command_backend_name(), o->fitted ? "true" : "false", o->events, s->summary.streams,
           s->summary.threads, s->summary.peak_live_bytes, o->peak_held_bytes, o->warm_ns,
           o->cold_ns);
    if (f->smallest_room) {
        printf(", \"smallest_room_bytes\": %zu", f->smallest_room);
    } else if (chosen->find_room) {
        fputs(", \"smallest_room_bytes\": null", stdout);
    }
    puts("}");
}

static void print_heading(const script *s, const settings *chosen) {
    const log_summary *log = &s->summary;
    printf("%s: %zu event%s on %u stream%s and %u thread%s, on the %s back end\n",
           command_log_name(chosen->path), s->count, plural(s->count), log->streams,
           plural(log->streams), log->threads, plural(log->threads), command_backend_name());
    printf("%-*s %10s %14s %15s %15s %11s%s\n", chosen->stack_width, "resource", "ns/call",
           "cold ns/call", "peak live MiB", "peak held MiB", "held/live",
           chosen->find_room ? "   smallest max_bytes" : "");
}

static void print_row(const script *s, const settings *chosen, const finding *f) {
    const outcome *o = &f->played;
    double live = (double)s->summary.peak_live_bytes;
    double held = (double)o->peak_held_bytes;
    printf("%-*s %10.1f %14.1f %15.1f %15.1f ", chosen->stack_width, f->stack, o->warm_ns,
           o->cold_ns, live / MIB, held / MIB);
    if (o->fitted) {
        printf("%11.2f", live > 0 ? held / live : 1);
    } else {
        fputs("did not fit", stdout);
    }
    if (f->smallest_room) {
        printf(" %20zu (%.1f MiB)", f->smallest_room, (double)f->smallest_room / MIB);
    }
    putchar('\n');
}

static int replay(const script *s, const settings *chosen, const char *stack) {
    finding f = {stack, trial_time(s, stack, chosen->max_bytes), 0};
    if (!f.played.ran) {
        return command_fail("%s: %s", stack, f.played.why.text);
    }
    problem why = {""};
    if (chosen->find_room) {
        /* Where the given room was too little, how much it takes is just what the user asks. */
        outcome roomy = f.played.fitted || !chosen->max_bytes ? f.played : trial_fit(s, stack, 0);
        why = roomy.why;
        size_t ample = (2 * roomy.peak_held_bytes) + (64 * ROOM_STEP);
        f.smallest_room = roomy.fitted ? trial_smallest_room(s, stack, ample, &why) : 0;
    }
    (chosen->json ? print_json : print_row)(s, chosen, &f);
    fflush(stdout);
    if (!f.played.fitted) {
        command_fail("%s did not fit, after %zu of %zu events: %s", stack, f.played.events,
                     s->count, f.played.why.text);
        return EXIT_DID_NOT_FIT;
    }
    if (chosen->find_room && !f.smallest_room) {
        command_fail("%s did not fit under any limit: %s", stack, why.text);
        return EXIT_DID_NOT_FIT;
    }
    return EXIT_SUCCESS;
}

static int replay_all(const script *s, const settings *chosen) {
    const char *name = command_log_name(chosen->path);
    command_print_notes(name, &s->summary);
    if (s->summary.failures) {
        fprintf(stderr, "%s: left out %" PRIu64 " allocation%s that failed in the logged run\n",
                name, s->summary.failures, plural(s->summary.failures));
    }
    if (!command_start_backend()) {
        return EXIT_BAD_INPUT;
    }
    if (!chosen->json) {
        print_heading(s, chosen);
        fflush(stdout);
    }
    int worst = EXIT_SUCCESS;
    for (size_t i = 0; i < chosen->stack_count; i++) {
        int code = replay(s, chosen, chosen->stacks[i]);
        worst = code > worst ? code : worst;
    }
    return worst;
}

int command_replay(int argc, char **argv) {
    settings chosen = {.stack_width = (int)strlen("resource")};
    int code = parse_arguments(argc, argv, &chosen);
    if (code != EXIT_SUCCESS) {
        return code;
    }
    script s;
    problem why;
    if (!script_load(&s, chosen.path, &why)) {
        return command_fail("%s: %s", command_log_name(chosen.path), why.text);
    }
    code = replay_all(&s, &chosen);
    script_destroy(&s);
    return code;
}
