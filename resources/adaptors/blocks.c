#include "resources/adaptors/blocks.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 256 };

static inline size_t count_of(const block_shard *s) {
    return atomic_load_explicit(&s->count, memory_order_relaxed);
}

static inline void set_count(block_shard *s, size_t count) {
    atomic_store_explicit(&s->count, count, memory_order_relaxed);
}

static inline size_t home_of(const block_shard *s, const void *ptr) {
    return ((uintptr_t)ptr / WEIR_DEFAULT_ALIGNMENT * UINT64_C(0x9E3779B97F4A7C15)) >>
           (__builtin_clzll(s->capacity) + 1);
}

/* The slot that holds `wanted`, or else the first empty one, on the way of `ptr`. */
static inline block_note *probe(const block_shard *s, const void *ptr, const void *wanted) {
    size_t i = home_of(s, ptr);
    while (s->notes[i].ptr && s->notes[i].ptr != wanted) {
        i = (i + 1) & (s->capacity - 1);
    }
    return &s->notes[i];
}

__attribute__((noinline)) static bool grow(block_shard *s) {
    block_note *old = s->notes;
    size_t old_capacity = s->capacity;
    size_t capacity = old ? 2 * old_capacity : FIRST_CAPACITY;
    block_note *notes = calloc(capacity, sizeof *notes);
    if (!notes) {
        return false;
    }
    s->notes = notes;
    s->capacity = capacity;
    for (size_t i = 0; old && i < old_capacity; i++) {
        if (old[i].ptr) {
            *probe(s, old[i].ptr, NULL) = old[i];
        }
    }
    free(old);
    return true;
}

/* A note that comes back needs no memory: it may use the half that new ones leave empty. */
static inline bool put(block_shard *s, block_note note, bool comes_back) {
    spin_acquire(&s->lock);
    size_t count = count_of(s) + 1;
    bool fits = likely(2 * count <= s->capacity) || grow(s) || (comes_back && count < s->capacity);
    if (likely(fits)) {
        *probe(s, note.ptr, NULL) = note;
        set_count(s, count);
    }
    spin_release(&s->lock);
    return fits;
}

/* Later notes move up, so that no empty slot lies between a note and its home. */
static inline void erase(block_shard *s, size_t hole) {
    size_t mask = s->capacity - 1;
    for (size_t i = (hole + 1) & mask; s->notes[i].ptr; i = (i + 1) & mask) {
        if (((i - home_of(s, s->notes[i].ptr)) & mask) >= ((i - hole) & mask)) {
            s->notes[hole] = s->notes[i];
            hole = i;
        }
    }
    s->notes[hole].ptr = NULL;
    set_count(s, count_of(s) - 1);
}

static inline bool look_in(block_shard *s, const void *ptr, block_note *taken) {
    if (count_of(s) == 0) {
        return false;
    }
    spin_acquire(&s->lock);
    block_note *note = probe(s, ptr, ptr);
    bool found = note->ptr;
    if (found && taken) {
        *taken = *note;
        erase(s, (size_t)(note - s->notes));
    }
    spin_release(&s->lock);
    return found;
}

/* The shard that has the note, or NULL. With `taken`, the note moves there. */
static inline block_shard *find(block_table *t, const void *ptr, block_note *taken) {
    unsigned own = weir_thread_place().shard;
    if (likely(look_in(&t->shards[own], ptr, taken))) {
        return &t->shards[own];
    }
    EACH_SHARD(i, t->used) {
        if (i != own && look_in(&t->shards[i], ptr, taken)) {
            return &t->shards[i];
        }
    }
    return NULL;
}

weir_status weir_blocks_allocate(block_table *t, weir_resource *from, request *r,
                                 const void *origin) {
    TRY(from->ops->allocate(from, r));
    unsigned own = weir_thread_place().shard;
    shard_set_add(&t->used, own);
    if (unlikely(!put(&t->shards[own], (block_note){r->ptr, r->bytes, r->stream, origin}, false))) {
        weir_undo_allocation(from, r);
        return FAIL_HOST_MEMORY();
    }
    return WEIR_OK;
}

weir_status weir_blocks_free(block_table *t, weir_resource *noted, weir_resource *other,
                             request *r) {
    block_note note;
    block_shard *s = in_forked_child() ? NULL : find(t, r->ptr, &note);
    weir_resource *to = s ? noted : other;
    weir_status status = to->ops->free(to, r);
    if (unlikely(s && !counts_as_freed(status))) {
        put(s, note, true);
    }
    return status;
}

weir_status weir_blocks_resize(block_table *t, weir_resource *noted, weir_resource *other,
                               request *r, size_t new_bytes, bool *done) {
    block_note note;
    block_shard *s = find(t, r->ptr, &note);
    weir_status status = resource_resize(s ? noted : other, r, new_bytes, done);
    if (s) {
        put(s, *done ? (block_note){r->ptr, new_bytes, r->stream, note.origin} : note, true);
    }
    return status;
}

bool weir_blocks_contain(block_table *t, const void *ptr) {
    return find(t, ptr, NULL) != NULL;
}

weir_status weir_blocks_copy(block_table *t, block_note **notes, size_t *count) {
    uint64_t used = t->used;
    size_t total = 0;
    EACH_SHARD(i, used) {
        spin_acquire(&t->shards[i].lock);
        total += count_of(&t->shards[i]);
    }
    *notes = malloc((total + 1) * sizeof **notes);
    *count = 0;
    EACH_SHARD(i, used) {
        block_shard *s = &t->shards[i];
        for (size_t slot = 0; *notes && slot < s->capacity; slot++) {
            if (s->notes[slot].ptr) {
                (*notes)[(*count)++] = s->notes[slot];
            }
        }
        spin_release(&s->lock);
    }
    return *notes ? WEIR_OK : FAIL_HOST_MEMORY();
}

void weir_blocks_destroy(block_table *t) {
    EACH_SHARD(i, t->used) {
        free(t->shards[i].notes);
    }
}
