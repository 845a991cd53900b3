/* weir report */
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"
#include "tools/output.h"
#include "tools/report/page.h"
#include "tools/report/words.h"

static void print_findings(const char *page_path, const study *s, const advice *a) {
    printf("%s: %s, peak live %s, %s, %s never freed; suggested max_bytes %" PRIu64 "\n", page_path,
           say_several(s->allocations + s->frees, "event").text, say_bytes(s->at_peak.bytes).text,
           say_several(s->summary.failures, "failed allocation").text,
           say_bytes(s->at_end.bytes).text, a->max_bytes);
}

static int report(const char *log_path, const char *page_path) {
    problem why;
    if (!output_check(page_path, log_path, &why)) {
        return command_fail("%s: %s", page_path, why.text);
    }
    /* The advice is checked on a pool, which must not take a GPU's memory from those who use it. */
    if (weir_set_backend(WEIR_BACKEND_HOST) != WEIR_OK) {
        return command_fail("%s", weir_last_error());
    }
    const char *name = command_log_name(log_path);
    study *s = study_log(log_path, &why);
    if (!s) {
        return command_fail("%s: %s", name, why.text);
    }
    command_print_notes(name, &s->summary);
    advice a = advise(s);
    signal(SIGXFSZ, SIG_IGN); /* A limit on file sizes is then an error like any other. */
    output page;
    bool written = output_open(&page, page_path, &why);
    if (written) {
        page_write(page.file, basename(name), s, &a);
        written = output_finish(&page, &why);
    }
    if (written && *page.draft) {
        print_findings(page_path, s, &a);
    }
    study_destroy(s);
    return written ? EXIT_SUCCESS : command_fail("%s: %s", page_path, why.text);
}

int command_report(int argc, char **argv) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'}, {}};
    const char *page_path = NULL;
    for (int option = 0; (option = getopt_long(argc, argv, ":o:", options, NULL)) != -1;) {
        if (option != 'o') {
            return command_refuse_option(argv, option);
        }
        page_path = optarg;
    }
    const char *log_path = command_one_log(argc, argv);
    if (!log_path) {
        return EXIT_BAD_INPUT;
    }
    return page_path ? report(log_path, page_path)
                     : command_fail("report needs -o FILE.html, the page to write");
}
