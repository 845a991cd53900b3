/**
 * The interface that every resource fills.
 *
 * A stack is adaptors over one keeper (a pool, or a ledger around plain functions), which alone
 * keeps a record of each live block. The record names the block's owner: the top of the stack that
 * the program called. So adaptors count nothing, and still refuse what they did not hand out.
 *
 * Blocks keep their owner alive without touching its reference count. When the last handle goes,
 * the keeper is asked to pin the owner: each live block then takes a real reference, and so does
 * each later one. So a layer may be released as soon as a keeper has taken a block off its books:
 * one that has work left after that must make its own destruction wait.
 */
#ifndef WEIR_SRC_RESOURCE_H
#define WEIR_SRC_RESOURCE_H

#include <weir/custom.h>
#include <weir/library.h>

#include "src/driver/driver.h"

typedef enum request_order {
    ORDER_STREAM,
    ORDER_SYNC, /**< No stream. The block is idle when it is handed out, or handed back. */
    /** A free behind the stream with `stream_id`, whose handle may be dead. Id 0 is any stream. */
    ORDER_DETACHED
} request_order;

/** One call, checked by its entry point: `bytes` is not 0, and `alignment` is at least 256. */
typedef struct request {
    void *ptr;
    size_t bytes; /**< A free replaces WEIR_SIZE_UNKNOWN with the block's size. */
    size_t alignment;
    weir_stream stream;
    weir_resource *owner;
    uint64_t stream_id;
    struct region *region; /**< Of the pool below. NULL is its main one. */
    size_t *allowance;     /**< Or NULL. See weir_library_alloc_within(). */
    request_order order;
    uint8_t library; /**< A weir_library, or 0 for the program's own calls. */
    bool late;       /**< A postponed free. The handles of its recorded streams may be dead. */
    bool on_origin; /**< A free behind the allocation's stream, which `stream` may or may not be. */
    bool unpins;    /**< Set by a free whose block held a reference. The entry point drops it. */
} request;

typedef struct resource_ops {
    weir_status (*allocate)(weir_resource *self, request *r);
    weir_status (*free)(weir_resource *self, request *r);
    /** Frees `self`. The interface drops the upstream afterwards. */
    weir_status (*destroy)(weir_resource *self);

    /* An adaptor leaves NULL what only its upstream needs to see. */

    /**
     * Checks the block, and resizes it if it can do better than a new block and a copy. Then it
     * sets `r->ptr` and `*done`.
     */
    weir_status (*resize)(weir_resource *self, request *r, size_t new_bytes, bool *done);
    /** Checks the block, and sets `r->bytes` to its size. */
    weir_status (*size)(weir_resource *self, request *r);
    weir_status (*record_stream)(weir_resource *self, request *r);
    weir_status (*stats)(weir_resource *self, bool reset_peaks, weir_stats *stats);
    /** These two pass the call on to the layers below. */
    weir_status (*trim)(weir_resource *self, size_t keep_bytes);
    weir_status (*flush)(weir_resource *self);
    /** Calls resource_pin() for each live block. */
    void (*pin)(weir_resource *self, weir_resource *owner);
} resource_ops;

/** Beside WEIR_CAPTURE_SAFE and WEIR_HOST_VISIBLE: blocks are whole cudaMalloc allocations. */
enum { RESOURCE_CUDA_MALLOC = 1 << 16 };

enum { OWN_RANGES = 16 };

/**
 * Some of the addresses that a pool has reserved for memory of its device. Any thread may read them
 * without a lock, since each range is one word: its first page, and above that its count of pages.
 */
typedef struct own_ranges {
    _Atomic uint64_t packed[OWN_RANGES];
} own_ranges;

enum { OWN_RANGE_START_BITS = 40 };

static inline uint64_t own_range_of(uintptr_t address, size_t bytes) {
    return (address / DRIVER_PAGE) | (bytes / DRIVER_PAGE) << OWN_RANGE_START_BITS;
}

static inline bool own_ranges_contain(const own_ranges *ranges, const void *ptr) {
    for (int i = 0; i < OWN_RANGES; i++) {
        uint64_t packed = atomic_load_explicit(&ranges->packed[i], memory_order_relaxed);
        uint64_t first = packed % (UINT64_C(1) << OWN_RANGE_START_BITS);
        if (((uintptr_t)ptr / DRIVER_PAGE) - first < packed >> OWN_RANGE_START_BITS) {
            return true;
        }
    }
    return false;
}

struct weir_resource {
    const resource_ops *ops;
    weir_resource *upstream; /**< Referenced, or NULL. */
    _Atomic uint64_t references;
    int device;
    uint32_t flags;
    const own_ranges *ranges; /**< Of the pool in the stack, or NULL. */
    weir_resource *next_remains;
    atomic_bool remains;
};

/** Set in `references` until the owner is pinned. */
#define RESOURCE_UNPINNED (UINT64_C(1) << 63)

/** Fills the common part, with one reference. Device and flags come from `upstream`, if any. */
void weir_resource_init(weir_resource *self, const resource_ops *ops, weir_resource *upstream);

/** Starts a constructor: checks the place for its result, and clears it. */
static inline weir_status weir_clear_result(weir_resource **resource) {
    REQUIRE_ARGUMENT(resource, "the place for the new resource");
    *resource = NULL;
    return WEIR_OK;
}

/** The same, and then weir_read_sized(). */
static inline weir_status weir_read_options(void *to, size_t to_size, const void *from,
                                            size_t from_size, weir_resource **resource) {
    TRY(weir_clear_result(resource));
    return weir_read_sized(to, to_size, from, from_size);
}

static inline weir_status check_alignment(size_t alignment) {
    if (unlikely(alignment == 0 || (alignment & (alignment - 1)) ||
                 alignment > WEIR_MAX_ALIGNMENT)) {
        return FAIL(WEIR_BAD_ALIGNMENT, "the alignment %zu is not a power of two up to %zu",
                    alignment, WEIR_MAX_ALIGNMENT);
    }
    return WEIR_OK;
}

/** weir_release() on the way out of a failure, whose sentence it keeps. */
void weir_release_quietly(weir_resource *resource);

/** For a resource that is let go once CUDA is gone, and so can never be destroyed. */
void weir_resource_leave_standing(weir_resource *resource);

/** Makes a device's first default. resources/ sets this before any code of the program runs. */
extern weir_status (*weir_default_factory)(int device, weir_resource **resource);

/** A device's default resource, borrowed. */
WEIR_INTERNAL weir_status weir_default_of(weir_device device, weir_resource **resource);
/** The same, or NULL if nothing has needed one yet. */
WEIR_INTERNAL weir_resource *weir_default_so_far(int ordinal);

/** The resource that NULL stands for. */
WEIR_INTERNAL weir_status weir_resource_or_default(weir_resource **resource);

/** weir_realloc() for a block that needs this alignment. */
WEIR_INTERNAL weir_status weir_resource_realloc(weir_resource *resource, void **ptr,
                                                size_t old_bytes, size_t new_bytes,
                                                size_t alignment, weir_stream stream);

/** Runs a free that its caller has filled in, owner included. */
WEIR_INTERNAL weir_status weir_resource_free(request *r);

/** The first layer from `self` down that has this operation. A keeper has all but `flush`. */
#define RESOURCE_WITH(self, op) resource_with(self, offsetof(resource_ops, op))

static inline weir_resource *resource_with(weir_resource *self, size_t offset) {
    while (!*(void (*const *)(void))((const char *)self->ops + offset)) {
        self = self->upstream;
    }
    return self;
}

static inline weir_status resource_size(weir_resource *self, request *r) {
    self = RESOURCE_WITH(self, size);
    return self->ops->size(self, r);
}

static inline weir_status resource_resize(weir_resource *self, request *r, size_t new_bytes,
                                          bool *done) {
    self = RESOURCE_WITH(self, resize);
    return self->ops->resize(self, r, new_bytes, done);
}

static inline weir_status resource_record_stream(weir_resource *self, request *r) {
    self = RESOURCE_WITH(self, record_stream);
    return self->ops->record_stream(self, r);
}

static inline weir_status resource_stats(weir_resource *self, bool reset_peaks, weir_stats *stats) {
    self = RESOURCE_WITH(self, stats);
    return self->ops->stats(self, reset_peaks, stats);
}

static inline void resource_pin_blocks(weir_resource *self, weir_resource *owner) {
    self = RESOURCE_WITH(self, pin);
    self->ops->pin(self, owner);
}

static inline weir_status resource_trim(weir_resource *self, size_t keep_bytes) {
    self = self ? RESOURCE_WITH(self, trim) : NULL;
    return self ? self->ops->trim(self, keep_bytes) : WEIR_OK;
}

static inline weir_status resource_flush(weir_resource *self) {
    while (self && !self->ops->flush) {
        self = self->upstream;
    }
    return self ? self->ops->flush(self) : WEIR_OK;
}

/* A keeper stores a block's owner as a mark: the pointer, with bit 0 set once it is pinned.
 * It calls these under the lock that guards the record. */

static inline bool mark_pins(uintptr_t mark) {
    return mark & 1;
}

static inline bool mark_names(uintptr_t mark, const weir_resource *owner) {
    return (mark & ~(uintptr_t)1) == (uintptr_t)owner;
}

static inline void resource_pin(uintptr_t *mark, weir_resource *owner) {
    if (*mark == (uintptr_t)owner) {
        owner->references++;
        *mark |= 1;
    }
}

static inline uintptr_t resource_mark(weir_resource *owner) {
    uintptr_t mark = (uintptr_t)owner;
    if (unlikely(!(atomic_load_explicit(&owner->references, memory_order_relaxed) &
                   RESOURCE_UNPINNED))) {
        resource_pin(&mark, owner);
    }
    return mark;
}

static inline bool block_matches(uintptr_t mark, size_t bytes, const request *r) {
    return mark_names(mark, r->owner) && (r->bytes == bytes || r->bytes == WEIR_SIZE_UNKNOWN);
}

/** Says why block_matches() is false. */
weir_status weir_fail_mismatch(uintptr_t mark, size_t bytes, const request *r);

#endif
