/* weir replay */
#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/command.h"
#include "tools/player.h"

enum { MAX_RESOURCES = 64, MOST_WARM_PASSES = 5 };

#define ENOUGH_WARM_NS 1e9
#define MIB (1024.0 * 1024.0)

typedef struct settings {
    const char *path;
    const char *resources[MAX_RESOURCES];
    size_t resource_count;
    size_t max_bytes;
    bool json;
} settings;

typedef struct outcome {
    bool fitted;
    size_t events;
    size_t peak_held_bytes;
    double cold_ns, warm_ns; /* For each call. */
    problem why;
} outcome;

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

static int parse_arguments(int argc, char **argv, settings *s) {
    static const struct option options[] = {{"resource", required_argument, NULL, 'r'},
                                            {"max-bytes", required_argument, NULL, 'm'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    for (int option = 0; (option = getopt_long(argc, argv, ":", options, NULL)) != -1;) {
        if (option == 'r') {
            if (strcmp(optarg, "pool") != 0 && strcmp(optarg, "cuda") != 0 &&
                strcmp(optarg, "async") != 0) {
                return command_fail("there is no resource \"%s\"; pick pool, cuda or async",
                                    optarg);
            }
            if (s->resource_count == MAX_RESOURCES) {
                return command_fail("one run compares at most %d resources", MAX_RESOURCES);
            }
            s->resources[s->resource_count++] = optarg;
        } else if (option == 'm') {
            if (!parse_bytes(optarg, &s->max_bytes)) {
                return command_fail("--max-bytes \"%s\" is not a size such as 1073741824 or 1.5GiB",
                                    optarg);
            }
        } else if (option == 'j') {
            s->json = true;
        } else {
            return command_fail("%s %s; see weir --help", argv[optind - 1],
                                option == ':' ? "needs a value" : "is not an option of replay");
        }
    }
    if (argc - optind != 1) {
        return command_fail("replay takes one log, and got %d; see weir --help", argc - optind);
    }
    s->path = argv[optind];
    if (s->resource_count == 0) {
        s->resources[s->resource_count++] = "pool";
    }
    return EXIT_SUCCESS;
}

static weir_status create(const char *name, size_t max_bytes, weir_resource **resource) {
    if (strcmp(name, "pool") == 0) {
        return weir_pool_create(NULL, &(weir_pool_options){.max_bytes = max_bytes}, resource);
    }
    if (strcmp(name, "cuda") == 0) {
        return weir_cuda_create(&(weir_cuda_options){.max_bytes = max_bytes}, resource);
    }
    return weir_async_create(&(weir_async_options){.max_bytes = max_bytes}, resource);
}

static double per_call(const player *p) {
    return p->done ? p->ns / (double)p->done : 0;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median of further passes, on a resource that has its memory already. */
static double time_warm(player *p, double cold_ns) {
    double times[MOST_WARM_PASSES] = {cold_ns};
    size_t count = 0;
    for (double spent = 0;
         count < MOST_WARM_PASSES && spent < ENOUGH_WARM_NS && player_rewind(p) && player_play(p);
         spent += p->ns) {
        times[count++] = per_call(p);
    }
    qsort(times, count, sizeof *times, ascending);
    return times[count / 2];
}

static outcome replay(const script *s, const char *name, size_t max_bytes) {
    outcome result = {0};
    weir_resource *resource = NULL;
    if (create(name, max_bytes, &resource) != WEIR_OK) {
        (void)COMPLAIN(&result.why, "%s", weir_last_error());
        return result;
    }
    player p;
    bool opened = player_open(&p, s, allocator_of(resource));
    result.fitted = opened && player_play(&p);
    result.why = p.why;
    result.events = p.done;
    result.cold_ns = per_call(&p);
    weir_stats stats = {0};
    weir_get_stats(resource, &stats);
    result.peak_held_bytes = stats.peak_held_bytes;
    if (result.fitted && max_bytes && stats.peak_held_bytes > max_bytes) {
        result.fitted = COMPLAIN(&result.why, "it held %zu bytes, above the limit of %zu",
                                 stats.peak_held_bytes, max_bytes);
    }
    result.warm_ns = result.fitted ? time_warm(&p, result.cold_ns) : result.cold_ns;
    if (opened) {
        player_rewind(&p);
    }
    player_close(&p);
    weir_release(resource);
    return result;
}

static void print_json(const script *s, const char *name, const outcome *o) {
    printf("{\"resource\": \"%s\", \"backend\": \"%s\", \"fitted\": %s, \"events\": %zu, "
           "\"streams\": %u, \"threads\": %u, \"peak_live_bytes\": %" PRIu64
           ", \"peak_held_bytes\": %zu, \"ns_per_call\": %.1f, \"cold_ns_per_call\": %.1f}\n",
           name, command_backend_name(), o->fitted ? "true" : "false", o->events,
           s->summary.streams, s->summary.threads, s->summary.peak_live_bytes, o->peak_held_bytes,
           o->warm_ns, o->cold_ns);
}

static void print_heading(const script *s, const char *path) {
    const log_summary *log = &s->summary;
    printf("%s: %zu events on %u stream%s and %u thread%s, on the %s back end\n", path, s->count,
           log->streams, log->streams == 1 ? "" : "s", log->threads, log->threads == 1 ? "" : "s",
           command_backend_name());
    printf("%-10s %10s %14s %15s %15s %10s\n", "resource", "ns/call", "cold ns/call",
           "peak live MiB", "peak held MiB", "held/live");
}

static void print_row(const script *s, const char *name, const outcome *o) {
    double live = (double)s->summary.peak_live_bytes;
    double held = (double)o->peak_held_bytes;
    printf("%-10s %10.1f %14.1f %15.1f %15.1f ", name, o->warm_ns, o->cold_ns, live / MIB,
           held / MIB);
    if (o->fitted) {
        printf("%10.2f\n", live > 0 ? held / live : 1);
    } else {
        puts("did not fit");
    }
}

static int replay_all(const script *s, const settings *chosen) {
    log_print_omissions(&s->summary, chosen->path, stderr);
    if (s->summary.failures) {
        fprintf(stderr, "%s: left out %" PRIu64 " allocations that failed in the logged run\n",
                chosen->path, s->summary.failures);
    }
    if (!command_start_backend()) {
        return EXIT_BAD_INPUT;
    }
    if (!chosen->json) {
        print_heading(s, chosen->path);
    }
    int code = EXIT_SUCCESS;
    for (size_t i = 0; i < chosen->resource_count; i++) {
        const char *name = chosen->resources[i];
        outcome result = replay(s, name, chosen->max_bytes);
        (chosen->json ? print_json : print_row)(s, name, &result);
        fflush(stdout);
        if (!result.fitted) {
            command_fail("%s did not fit, after %zu of %zu events: %s", name, result.events,
                         s->count, result.why.text);
            code = EXIT_DID_NOT_FIT;
        }
    }
    return code;
}

int command_replay(int argc, char **argv) {
    settings chosen = {0};
    int code = parse_arguments(argc, argv, &chosen);
    if (code != EXIT_SUCCESS) {
        return code;
    }
    script s;
    problem why;
    if (!script_load(&s, chosen.path, &why)) {
        return command_fail("%s: %s", chosen.path, why.text);
    }
    code = replay_all(&s, &chosen);
    script_destroy(&s);
    return code;
}
