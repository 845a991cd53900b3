#include "resources/ipc/board.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/clock.h"

/* A word serves one export whose work is still queued. Its values only rise, so an old ticket stays
 * reached when the word is used again. */
enum { WORDS = 16384 };

#define DRAIN_PATIENCE_NS (20 * SECOND_NS)

typedef struct words {
    _Atomic uint32_t reached[WORDS];   /* Streams write these. */
    _Atomic uint32_t queued[WORDS];    /* The value that the last write will leave. */
    _Atomic uint32_t abandoned[WORDS]; /* A value that an importer had to write. */
} words;

/* CUDA registers an address only once, so each device has a mapping of its own. */
typedef struct view {
    words *mapping;
    uintptr_t address;
    uint64_t context; /* That it is registered in, or 0. */
} view;

struct board {
    int descriptor;
    words *words;
    pthread_mutex_t lock; /* Guards the views. */
    view views[DRIVER_MAX_DEVICES];
};

static pthread_mutex_t posting = PTHREAD_MUTEX_INITIALIZER;
static board *_Atomic own;

static weir_status fail_to_share(void) {
    return FAIL(WEIR_IO_ERROR, "host memory cannot be shared with other processes: %s",
                strerror(errno));
}

static weir_status map_words(int descriptor, words **mapping) {
    void *ptr = mmap(NULL, sizeof **mapping, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    *mapping = ptr == MAP_FAILED ? NULL : ptr;
    return *mapping ? WEIR_OK : fail_to_share();
}

weir_status weir_board_open(int descriptor, board **opened) {
    board *b = calloc(1, sizeof *b);
    weir_status status = b ? map_words(descriptor, &b->words) : FAIL_HOST_MEMORY();
    if (status != WEIR_OK) {
        close(descriptor);
        free(b);
        return status;
    }
    b->descriptor = descriptor;
    pthread_mutex_init(&b->lock, NULL);
    *opened = b;
    return WEIR_OK;
}

static bool is_registered(const view *v, int device) {
    return v->context && v->context == weir_driver.context_id(device);
}

void weir_board_close(board *b) {
    for (int device = 0; device < weir_driver_devices; device++) {
        view *v = &b->views[device];
        if (is_registered(v, device)) {
            weir_driver.host_unregister(device, v->mapping);
        }
        if (v->mapping) {
            munmap(v->mapping, sizeof *v->mapping);
        }
    }
    munmap(b->words, sizeof *b->words);
    close(b->descriptor);
    pthread_mutex_destroy(&b->lock);
    free(b);
}

static weir_status register_view(board *b, int device) {
    view *v = &b->views[device];
    TRY(v->mapping ? WEIR_OK : map_words(b->descriptor, &v->mapping));
    TRY(weir_driver.host_register(device, v->mapping, sizeof v->mapping->reached, &v->address));
    v->context = weir_driver.context_id(device);
    return WEIR_OK;
}

static weir_status address_of(board *b, int device, uint32_t word, uintptr_t *address) {
    pthread_mutex_lock(&b->lock);
    weir_status status =
        is_registered(&b->views[device], device) ? WEIR_OK : register_view(b, device);
    *address = b->views[device].address + (word * sizeof(uint32_t));
    pthread_mutex_unlock(&b->lock);
    return status;
}

static bool is_pending(const board *b, uint32_t word) {
    return b->words->reached[word] != b->words->queued[word];
}

static weir_status create_own(void) {
    int descriptor = memfd_create("weir-board", MFD_CLOEXEC);
    if (descriptor < 0 || ftruncate(descriptor, sizeof(words)) != 0) {
        weir_status status = fail_to_share();
        if (descriptor >= 0) {
            close(descriptor);
        }
        return status;
    }
    board *made = NULL;
    TRY(weir_board_open(descriptor, &made));
    own = made;
    return WEIR_OK;
}

static weir_status post_locked(int device, weir_stream stream, board_ticket *ticket) {
    static uint32_t word;
    TRY(own ? WEIR_OK : create_own());
    for (unsigned looks = 1; is_pending(own, word = (word + 1) % WORDS); looks++) {
        if (looks % WORDS == 0) {
            sleep_ns(MILLISECOND_NS);
        }
    }
    uintptr_t address = 0;
    TRY(address_of(own, device, word, &address));
    *ticket = (board_ticket){word, own->words->queued[word] + 1};
    TRY(weir_driver.stream_write_word(stream, address, ticket->value));
    own->words->queued[word] = ticket->value;
    return WEIR_OK;
}

weir_status weir_board_post(int device, weir_stream stream, board_ticket *ticket) {
    pthread_mutex_lock(&posting);
    weir_status status = post_locked(device, stream, ticket);
    pthread_mutex_unlock(&posting);
    return status;
}

board *weir_board_own(void) {
    return own;
}

weir_status weir_board_descriptor(const board *b, int *descriptor) {
    *descriptor = fcntl(b->descriptor, F_DUPFD_CLOEXEC, 0);
    return *descriptor < 0 ? fail_to_share() : WEIR_OK;
}

weir_status weir_board_is_pending(const board *b, board_ticket ticket, bool *pending) {
    if (ticket.word >= WORDS || (int32_t)(b->words->queued[ticket.word] - ticket.value) < 0) {
        return FAIL(WEIR_INVALID_ARGUMENT, "the handle is damaged: it names no export");
    }
    *pending = (int32_t)(b->words->reached[ticket.word] - ticket.value) < 0;
    return WEIR_OK;
}

void weir_board_drain(const board *b) {
    uint64_t deadline = now_ns() + DRAIN_PATIENCE_NS;
    for (uint32_t word = 0; word < WORDS; word++) {
        while (is_pending(b, word) && now_ns() < deadline) {
            sleep_ns(MILLISECOND_NS);
        }
    }
}

weir_status weir_board_follow(board *b, int device, weir_stream stream, board_ticket ticket) {
    uintptr_t address = 0;
    TRY(address_of(b, device, ticket.word, &address));
    return weir_driver.stream_wait_word(stream, address, ticket.value);
}

void weir_board_abandon(board *b) {
    for (uint32_t word = 0; word < WORDS; word++) {
        if (is_pending(b, word)) {
            b->words->abandoned[word] = b->words->queued[word];
            b->words->reached[word] = b->words->queued[word];
        }
    }
}

bool weir_board_was_abandoned(const board *b, board_ticket ticket) {
    return b->words->abandoned[ticket.word] == ticket.value;
}
