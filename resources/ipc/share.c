#include "resources/ipc/share.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

struct share {
    share_token token;
    _Atomic size_t importers;
    share_unit *units;
    size_t unit_count;
    int device;
    driver_event event;
    driver_event_name event_name;
    uint64_t context; /* That the event was made in. */
};

/* Guards the tree, and the events of the shares in it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *offered;

static bool has_event(const share *s) {
    return s->event && s->context == weir_driver.context_id(s->device);
}

weir_status weir_share_create(int device, share_unit *units, size_t count, share **made) {
    share *s = malloc(sizeof *s);
    if (!s) {
        free(units);
        return FAIL_HOST_MEMORY();
    }
    *s = (share){.units = units, .unit_count = count, .device = device};
    if (getrandom(&s->token, sizeof s->token, 0) != sizeof s->token) {
        weir_fail(WEIR_IO_ERROR, "getrandom failed: %s", strerror(errno));
        weir_share_destroy(s);
        return WEIR_IO_ERROR;
    }
    *made = s;
    return WEIR_OK;
}

/* One event serves all exports of a block, so each record must cover the one before. */
static weir_status record(share *s, weir_stream stream) {
    if (has_event(s)) {
        TRY(weir_driver.stream_wait_event(stream, s->event));
    } else {
        driver_event event = NULL;
        TRY(weir_driver.event_create_named(s->device, &event, &s->event_name));
        s->event = event;
        s->context = weir_driver.context_id(s->device);
    }
    TRY(weir_driver.event_record(s->event, stream));
    return tsearch(s, &offered, weir_wire_compare_tokens) ? WEIR_OK : FAIL_HOST_MEMORY();
}

weir_status weir_share_offer(share *s, weir_stream stream, wire_handle *handle) {
    TRY(weir_share_server(&handle->server));
    handle->token = s->token;
    pthread_mutex_lock(&lock);
    weir_status status = record(s, stream);
    pthread_mutex_unlock(&lock);
    return status;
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
    if (has_event(s)) {
        weir_driver.event_destroy(s->event);
    }
    free(s->units);
    free(s);
}

static weir_status open_locked(share_token token, share **opened, wire_answer *answer) {
    share *const *found = (share *const *)tfind(&token, &offered, weir_wire_compare_tokens);
    if (!found) {
        return FAIL(WEIR_INVALID_ARGUMENT, "the exporter has freed this block");
    }
    share *s = *found;
    if (!has_event(s)) {
        return FAIL(WEIR_DEVICE_RESET, "the exporter has reset its device since the export");
    }
    s->importers++;
    answer->event.name = s->event_name;
    answer->event.own = s->event;
    *opened = s;
    return WEIR_OK;
}

weir_status weir_share_open(share_token token, share **opened, wire_answer *answer) {
    pthread_mutex_lock(&lock);
    weir_status status = open_locked(token, opened, answer);
    pthread_mutex_unlock(&lock);
    return status;
}

static int compare_offset(const void *key, const void *element) {
    uint64_t offset = *(const uint64_t *)key;
    const share_unit *unit = element;
    return offset < unit->offset ? -1 : offset - unit->offset >= unit->bytes;
}

weir_status weir_share_unit(const share *s, uint64_t offset, wire_answer *answer, int *descriptor) {
    const share_unit *unit =
        bsearch(&offset, s->units, s->unit_count, sizeof *unit, compare_offset);
    if (!unit) {
        return FAIL(WEIR_INVALID_ARGUMENT, "the handle is damaged: it reaches past its block");
    }
    answer->unit.offset = unit->offset;
    answer->unit.bytes = unit->bytes;
    answer->unit.id = unit->pages;
    return descriptor ? weir_driver.pages_export(unit->pages, descriptor, &answer->unit.tag)
                      : WEIR_OK;
}

void weir_share_close(share *s) {
    s->importers--;
}
