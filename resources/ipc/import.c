/* Maps another process's block, and lets it go again. */
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "resources/ipc/contact.h"
#include "src/list.h"
#include "src/numbers.h"
#include "src/postponed.h"

typedef struct piece {
    struct piece *next;
    uintptr_t address;
    size_t bytes;
    contact_unit *unit;
} piece;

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
    uintptr_t reserved;
    size_t reserved_bytes;
    piece *pieces;
} import;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *imports;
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
    pthread_mutex_unlock(&lock);
    return status;
}

static weir_status follow(import *i, const wire_handle *handle, weir_stream stream) {
    stream_identity who;
    TRY(weir_driver.identify(stream, &who));
    TRY(weir_contact_follow(i->exporter, handle, i->device, stream));
    i->stream_id = who.id;
    weir_stream_verifier = verify_stream;
    pthread_mutex_lock(&lock);
    list_append(&followers, &i->in_followers);
    pthread_mutex_unlock(&lock);
    return WEIR_OK;
}

static weir_status unmap_pieces(import *i) {
    while (i->pieces) {
        piece *p = i->pieces;
        TRY(weir_driver.unmap(p->address, p->bytes));
        i->pieces = p->next;
        weir_contact_drop_unit(i->exporter, p->unit);
        free(p);
    }
    return WEIR_OK;
}

/* Undoes as much as was done. An exporter that is gone no longer needs to hear of it. */
static void dismantle(import *i) {
    weir_failure failure;
    weir_failure_save(&failure);
    if (i->reserved && unmap_pieces(i) == WEIR_OK) {
        weir_driver.unreserve(i->reserved, i->reserved_bytes);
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

static weir_status place(import *i, const wire_handle *handle, const wire_answer *answer,
                         contact_unit *unit) {
    if (!i->reserved) {
        /* The last unit may reach past the range by nearly its whole size. */
        size_t lead = handle->offset - answer->unit.offset;
        i->reserved_bytes = round_up(lead + handle->bytes, DRIVER_PAGE) + DRIVER_MOST_PAGES_BYTES;
        TRY(weir_driver.reserve(i->reserved_bytes, &i->reserved));
        i->ptr = i->reserved + lead;
    }
    piece *p = malloc(sizeof *p);
    if (!p) {
        return FAIL_HOST_MEMORY();
    }
    *p =
        (piece){i->pieces, i->ptr - handle->offset + answer->unit.offset, answer->unit.bytes, unit};
    weir_status status =
        weir_driver.map(p->address, p->bytes, unit->pages, UINT64_C(1) << i->device);
    if (status != WEIR_OK) {
        free(p);
        return status;
    }
    i->pieces = p;
    return WEIR_OK;
}

static weir_status map_range(import *i, const wire_handle *handle) {
    for (uint64_t offset = handle->offset; offset < handle->offset + handle->bytes;) {
        wire_answer answer;
        wire_question question = {.verb = WIRE_UNIT, .token = i->token, .offset = offset};
        contact_unit *unit = NULL;
        TRY(weir_contact_ask(i->exporter, question, &answer, NULL));
        TRY(weir_contact_get_unit(i->exporter, i->device, question, answer.unit.id, &unit));
        weir_status status = place(i, handle, &answer, unit);
        if (status != WEIR_OK) {
            weir_contact_drop_unit(i->exporter, unit);
            return status;
        }
        offset = answer.unit.offset + answer.unit.bytes;
    }
    return WEIR_OK;
}

static weir_status assemble(import *i, const wire_handle *handle, weir_stream stream) {
    wire_answer opened;
    TRY(weir_driver.stream_device(stream, &i->device));
    TRY(weir_contact_get(handle->server, &i->exporter));
    TRY(weir_contact_ask(i->exporter,
                         (wire_question){.verb = WIRE_OPEN, .token = i->token, .ticket = i->ticket},
                         &opened, NULL));
    i->open = true;
    TRY(map_range(i, handle));
    pthread_mutex_lock(&lock);
    bool listed = tsearch(i, &imports, weir_wire_compare_numbers) != NULL;
    pthread_mutex_unlock(&lock);
    if (!listed) {
        return FAIL_HOST_MEMORY();
    }
    /* This comes last, since a wait that is queued cannot be undone. */
    weir_status status = opened.pending ? follow(i, handle, stream) : WEIR_OK;
    if (status != WEIR_OK) {
        pthread_mutex_lock(&lock);
        tdelete(i, &imports, weir_wire_compare_numbers);
        pthread_mutex_unlock(&lock);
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

static weir_status close_later(request *r) {
    return weir_ipc_close(r->ptr);
}

weir_status weir_ipc_close(void *ptr) {
    if (!ptr || process_is_over()) {
        return WEIR_OK;
    }
    if (weir_driver.in_callback && weir_driver.in_callback()) {
        return weir_postpone(close_later, &(request){.ptr = ptr});
    }
    import *i = NULL;
    pthread_mutex_lock(&lock);
    weir_status status = find_open(ptr, &i);
    if (status == WEIR_OK) {
        i->closing = true;
    }
    pthread_mutex_unlock(&lock);
    TRY(status);

    /* Unmapping waits for nothing, and any stream may have used the range. */
    status = weir_driver.device_wait(i->device);
    status = status == WEIR_OK ? unmap_pieces(i) : status;
    pthread_mutex_lock(&lock);
    i->closing = false;
    if (status == WEIR_OK) {
        tdelete(i, &imports, weir_wire_compare_numbers);
        list_remove(&i->in_followers);
    }
    pthread_mutex_unlock(&lock);
    TRY(status);
    status = verify(i);
    dismantle(i);
    return status;
}
