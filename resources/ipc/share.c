#include "resources/ipc/share.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "resources/ipc/board.h"
#include "resources/ipc/loans.h"

struct share {
    share_token token;
    _Atomic size_t importers;
    share_unit *units;
    size_t unit_count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *offered;

weir_status weir_share_create(share_unit *units, size_t count, share **made) {
    share *s = malloc(sizeof *s);
    if (!s) {
        free(units);
        return FAIL_HOST_MEMORY();
    }
    *s = (share){.units = units, .unit_count = count};
    if (getrandom(&s->token, sizeof s->token, 0) != sizeof s->token) {
        weir_fail(WEIR_IO_ERROR, "getrandom failed: %s", strerror(errno));
        weir_share_destroy(s);
        return WEIR_IO_ERROR;
    }
    *made = s;
    return WEIR_OK;
}

weir_status weir_share_offer(share *s, int device, weir_stream stream, wire_handle *handle) {
    TRY(weir_board_post(device, stream, &handle->ticket));
    TRY(weir_share_server(&handle->server));
    handle->token = s->token;
    pthread_mutex_lock(&lock);
    bool listed = tsearch(s, &offered, weir_wire_compare_tokens) != NULL;
    pthread_mutex_unlock(&lock);
    return listed ? WEIR_OK : FAIL_HOST_MEMORY();
}

void weir_share_revoke(share *s) {
    pthread_mutex_lock(&lock);
    tdelete(s, &offered, weir_wire_compare_tokens);
    pthread_mutex_unlock(&lock);
}

bool weir_share_is_imported(const share *s) {
    return s->importers > 0;
}

void weir_share_destroy(share *s) {
    free(s->units);
    free(s);
}

weir_status weir_share_open(share_token token, share **opened) {
    pthread_mutex_lock(&lock);
    share *const *found = (share *const *)tfind(&token, &offered, weir_wire_compare_tokens);
    if (found) {
        *opened = *found;
        (*opened)->importers++;
    }
    pthread_mutex_unlock(&lock);
    return found ? WEIR_OK : FAIL(WEIR_INVALID_ARGUMENT, "the exporter has freed this block");
}

static int compare_offset(const void *key, const void *element) {
    uint64_t offset = *(const uint64_t *)key;
    const share_unit *unit = element;
    return offset < unit->offset ? -1 : offset - unit->offset >= unit->bytes;
}

static weir_status find_unit(const share *s, uint64_t offset, const share_unit **unit) {
    *unit = bsearch(&offset, s->units, s->unit_count, sizeof **unit, compare_offset);
    return *unit ? WEIR_OK
                 : FAIL(WEIR_INVALID_ARGUMENT, "the handle is damaged: it reaches past its block");
}

weir_status weir_share_describe(const share *s, const wire_question *question,
                                wire_answer *answer) {
    for (uint64_t offset = question->offset;
         offset < question->end && answer->unit_count < WIRE_MOST_UNITS;) {
        const share_unit *unit = NULL;
        uint64_t id = 0;
        TRY(find_unit(s, offset, &unit));
        TRY(weir_loan_id(unit->pages, &id));
        answer->units[answer->unit_count++] = (wire_unit){unit->offset, unit->bytes, id};
        offset = unit->offset + unit->bytes;
    }
    return WEIR_OK;
}

weir_status weir_share_export(const share *s, uint64_t offset, wire_answer *answer,
                              int *descriptor) {
    const share_unit *unit = NULL;
    TRY(find_unit(s, offset, &unit));
    return weir_driver.pages_export(unit->pages, descriptor, &answer->tag);
}

void weir_share_close(share *s) {
    s->importers--;
}
