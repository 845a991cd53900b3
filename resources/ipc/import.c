/* Maps another process's block, and lets it go again. */
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "resources/ipc/closer.h"
#include "resources/ipc/contact.h"
#include "src/list.h"
#include "src/numbers.h"
#include "src/postponed.h"

typedef struct import {
    uintptr_t ptr;
    contact *exporter;
    share_token token;
    board_ticket ticket;
    list in_followers;  /* While the exporter's work may be unfinished. */
    uint64_t stream_id; /* Of the stream that waits for that work. */
    bool open;          /* The exporter keeps the block for us. */
    bool closing;
    int device;
    mapping *mapping;
    uint64_t waits_before; /* For its device, begun before it was closed. */
} import;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *imports;
static struct {
    uint64_t begun, ended;
} waits[DRIVER_MAX_DEVICES];
static list followers = {&followers, &followers};

static weir_status verify(const import *i) {
    if (weir_contact_abandoned(i->exporter, i->ticket)) {
        return FAIL(WEIR_IO_ERROR,
                    "the exporter died before its work on the block at %p had finished, so what "
                    "is read from it may be wrong",
                    (void *)i->ptr);
    }
    return WEIR_OK;
}

/* An import leaves the list once its exporter's work is seen to have finished. */
static weir_status verify_stream(weir_stream stream) {
    stream_identity who;
    TRY(weir_driver.identify(stream, &who));
    weir_status status = WEIR_OK;
    pthread_mutex_lock(&lock);
    LIST_EACH(import, i, &followers, in_followers) {
        if (!weir_contact_is_pending(i->exporter, i->ticket) &&
            !weir_contact_abandoned(i->exporter, i->ticket)) {
            list_remove(&i->in_followers);
        } else if (i->stream_id == who.id && status == WEIR_OK) {
            status = verify(i);
        }
    }
    if (list_is_empty(&followers)) {
        weir_stream_verifier = NULL;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

static weir_status follow(import *i, const wire_handle *handle, weir_stream stream) {
    stream_identity who;
    TRY(weir_driver.identify(stream, &who));
    TRY(weir_contact_follow(i->exporter, handle, i->device, stream));
    i->stream_id = who.id;
    pthread_mutex_lock(&lock);
    weir_stream_verifier = verify_stream;
    list_append(&followers, &i->in_followers);
    pthread_mutex_unlock(&lock);
    return WEIR_OK;
}

/* Its address may then serve the next import. */
static void unlist(import *i) {
    pthread_mutex_lock(&lock);
    tdelete(i, &imports, weir_wire_compare_numbers);
    list_remove(&i->in_followers);
    pthread_mutex_unlock(&lock);
}

/* Undoes as much as was done. An exporter that is gone no longer needs to hear of it. */
static void dismantle(import *i) {
    weir_failure failure;
    weir_failure_save(&failure);
    if (i->mapping) {
        weir_mapping_drop(weir_contact_mappings(i->exporter), i->mapping);
    }
    if (i->open) {
        wire_answer answer;
        weir_contact_ask(i->exporter, (wire_question){.verb = WIRE_CLOSE, .token = i->token},
                         &answer, NULL);
    }
    if (i->exporter) {
        weir_contact_drop(i->exporter);
    }
    free(i);
    weir_failure_restore(&failure);
}

static weir_status import_unit(void *state, const wire_unit *unit, driver_pages *pages) {
    const import *i = state;
    wire_answer answer;
    int descriptor = -1;
    wire_question question = {.verb = WIRE_EXPORT, .token = i->token, .offset = unit->offset};
    weir_status status = weir_contact_ask(i->exporter, question, &answer, &descriptor);
    if (status != WEIR_OK && weir_closer_flush()) { /* It may have lacked a descriptor. */
        status = weir_contact_ask(i->exporter, question, &answer, &descriptor);
    }
    TRY(status);
    status = weir_driver.pages_import(i->device, descriptor, answer.tag, unit->bytes, pages);
    weir_closer_add(descriptor);
    return status;
}

/* Gathers the units of the opening's answer, and asks for those that did not fit in it. */
static weir_status list_units(const import *i, wire_question question, wire_answer *answer,
                              wire_unit **units, size_t *count) {
    for (;;) {
        wire_unit *more = realloc(*units, (*count + answer->unit_count) * sizeof *more);
        if (!more) {
            return FAIL_HOST_MEMORY();
        }
        memcpy(more + *count, answer->units, answer->unit_count * sizeof *more);
        *units = more;
        *count += answer->unit_count;
        question.verb = WIRE_UNITS;
        question.offset = more[*count - 1].offset + more[*count - 1].bytes;
        if (question.offset >= question.end) {
            return WEIR_OK;
        }
        TRY(weir_contact_ask(i->exporter, question, answer, NULL));
    }
}

/* Each import has a pointer of its own, so a second one of the same bytes is mapped afresh. */
static weir_status map_and_list(import *i, mapping_request wanted, uint64_t offset) {
    mapping_table *table = weir_contact_mappings(i->exporter);
    for (;; wanted.is_fresh = true) {
        TRY(weir_mapping_get(table, &wanted, &i->mapping, &i->ptr));
        i->ptr += offset - wanted.units->offset;
        pthread_mutex_lock(&lock);
        import *const *node = (import *const *)tsearch(i, &imports, weir_wire_compare_numbers);
        bool is_listed = node && *node == i;
        pthread_mutex_unlock(&lock);
        if (is_listed || !node) {
            return is_listed ? WEIR_OK : FAIL_HOST_MEMORY();
        }
        weir_mapping_drop(table, i->mapping);
        i->mapping = NULL;
    }
}

static weir_status assemble(import *i, const wire_handle *handle, weir_stream stream) {
    wire_question question = {WIRE_OPEN, i->token, handle->offset, handle->offset + handle->bytes,
                              i->ticket};
    wire_answer answer;
    TRY(weir_driver.stream_device(stream, &i->device));
    TRY(weir_contact_get(handle->server, &i->exporter));
    TRY(weir_contact_ask(i->exporter, question, &answer, NULL));
    i->open = true;
    bool is_pending = answer.pending;
    wire_unit *units = NULL;
    size_t count = 0;
    weir_status status = list_units(i, question, &answer, &units, &count);
    mapping_request wanted = {i->device, units, count, false, import_unit, i};
    status = status == WEIR_OK ? map_and_list(i, wanted, handle->offset) : status;
    free(units);
    TRY(status);
    /* This comes last, since a wait that is queued cannot be undone. */
    status = is_pending ? follow(i, handle, stream) : WEIR_OK;
    if (status != WEIR_OK) {
        unlist(i);
    }
    return status;
}

weir_status weir_ipc_import(const weir_ipc_handle *handle, weir_stream stream, void **ptr,
                            size_t *bytes) {
    REQUIRE_ARGUMENT(ptr, "the place for the new pointer");
    *ptr = NULL;
    REQUIRE_ARGUMENT(handle, "the handle");
    wire_handle read;
    memcpy(&read, handle, sizeof read);
    if (memcmp(read.magic, WIRE_MAGIC, sizeof WIRE_MAGIC) != 0 || !read.bytes ||
        (read.offset | read.bytes) > PTRDIFF_MAX) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "these bytes are not a handle from weir_ipc_export() of this version");
    }
    TRY(weir_driver_start());
    TRY(weir_require_plain_stream(stream, "it cannot wait for another process"));
    import *i = malloc(sizeof *i);
    if (!i) {
        return FAIL_HOST_MEMORY();
    }
    *i = (import){.token = read.token, .ticket = read.ticket};
    weir_status status = assemble(i, &read, stream);
    if (status != WEIR_OK) {
        dismantle(i);
        return status;
    }
    *ptr = (void *)i->ptr;
    if (bytes) {
        *bytes = read.bytes;
    }
    return WEIR_OK;
}

/* With the lock held. */
static weir_status find_open(const void *ptr, import **found) {
    uintptr_t key = (uintptr_t)ptr;
    import *const *node = (import *const *)tfind(&key, &imports, weir_wire_compare_numbers);
    if (!node || (*node)->closing) {
        return FAIL(WEIR_FOREIGN_POINTER, "%p is not an open import", ptr);
    }
    *found = *node;
    return WEIR_OK;
}

weir_status weir_ipc_verify(const void *ptr) {
    REQUIRE_RUNNING();
    import *i = NULL;
    pthread_mutex_lock(&lock);
    weir_status status = find_open(ptr, &i);
    status = status == WEIR_OK ? verify(i) : status;
    pthread_mutex_unlock(&lock);
    return status;
}

static weir_status begin_closing(const void *ptr, import **found) {
    pthread_mutex_lock(&lock);
    weir_status status = find_open(ptr, found);
    if (status == WEIR_OK) {
        (*found)->closing = true;
        (*found)->waits_before = waits[(*found)->device].begun;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

/* Any stream may have used the range. One wait covers all imports that were closed before it. */
static weir_status wait_for_users(const import *i) {
    pthread_mutex_lock(&lock);
    bool is_covered = waits[i->device].ended > i->waits_before;
    uint64_t number = is_covered ? 0 : ++waits[i->device].begun;
    pthread_mutex_unlock(&lock);
    TRY(is_covered ? WEIR_OK : weir_driver.device_wait(i->device));
    pthread_mutex_lock(&lock);
    waits[i->device].ended = max_of(waits[i->device].ended, number);
    pthread_mutex_unlock(&lock);
    return WEIR_OK;
}

static weir_status verify_and_dismantle(import *i) {
    weir_status status = verify(i);
    dismantle(i);
    return status;
}

/* If the wait fails, the exporter keeps the block until this process ends. */
static weir_status finish_closing(request *r) {
    REQUIRE_RUNNING();
    TRY(wait_for_users(r->ptr));
    return verify_and_dismantle(r->ptr);
}

weir_status weir_ipc_close_async(void *ptr) {
    import *i = NULL;
    if (!ptr || process_is_over()) {
        return WEIR_OK;
    }
    TRY(begin_closing(ptr, &i));
    unlist(i);
    request r = {.ptr = i};
    return weir_postpone(finish_closing, &r) == WEIR_OK ? WEIR_OK : finish_closing(&r);
}

weir_status weir_ipc_close(void *ptr) {
    import *i = NULL;
    if (!ptr || process_is_over() || (weir_driver.in_callback && weir_driver.in_callback())) {
        return weir_ipc_close_async(ptr);
    }
    TRY(begin_closing(ptr, &i));
    weir_status status = wait_for_users(i);
    if (status != WEIR_OK) {
        pthread_mutex_lock(&lock);
        i->closing = false;
        pthread_mutex_unlock(&lock);
        return status;
    }
    unlist(i);
    return verify_and_dismantle(i);
}
