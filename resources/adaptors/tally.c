#include "resources/adaptors/tally.h"

#include <sched.h>

#include "src/numbers.h"

static inline tally_shard *own_shard(tally *t) {
    unsigned shard = weir_thread_place().shard;
    shard_set_add(&t->used, shard);
    return &t->shards[shard];
}

static tally_reading read_locked(const tally *t) {
    tally_reading reading = {.live = t->ceiling, .ceiling = t->ceiling};
    EACH_SHARD(i, t->locked) {
        for (int unit = 0; unit < UNITS; unit++) {
            reading.live.of[unit] -= t->shards[i].credit.of[unit];
            reading.total.of[unit] += t->shards[i].total.of[unit];
        }
    }
    return reading;
}

/* A shard that joins meanwhile can only gain credit, so its free counts as a later one. */
tally_reading weir_tally_lock(tally *t) {
    own_shard(t);
    spin_acquire(&t->lock);
    t->locked = t->used;
    EACH_SHARD(i, t->locked) {
        spin_acquire(&t->shards[i].lock);
    }
    return read_locked(t);
}

void weir_tally_unlock(tally *t) {
    EACH_SHARD(i, t->locked) {
        spin_release(&t->shards[i].lock);
    }
    spin_release(&t->lock);
}

void weir_tally_set_ceiling(tally *t, amount ceiling) {
    amount live = read_locked(t).live;
    EACH_SHARD(i, t->locked) {
        t->shards[i].credit = (amount){};
    }
    for (int unit = 0; unit < UNITS; unit++) {
        own_shard(t)->credit.of[unit] = ceiling.of[unit] - live.of[unit];
    }
    t->ceiling = ceiling;
}

static inline bool spend(tally_shard *s, amount more) {
    if (s->credit.of[BYTES] < more.of[BYTES] || s->credit.of[BLOCKS] < more.of[BLOCKS]) {
        return false;
    }
    for (int unit = 0; unit < UNITS; unit++) {
        s->credit.of[unit] -= more.of[unit];
        s->total.of[unit] += more.of[unit];
    }
    return true;
}

static uint64_t *richest_other(tally *t, const tally_shard *s, int unit) {
    uint64_t *richest = NULL;
    EACH_SHARD(i, t->locked) {
        uint64_t *credit = &t->shards[i].credit.of[unit];
        if (&t->shards[i] != s && *credit > (richest ? *richest : 0)) {
            richest = credit;
        }
    }
    return richest;
}

/* Half of a large credit, so that it lasts. Shards that have just enough are robbed last. */
static void borrow(tally *t, tally_shard *s, int unit, uint64_t need) {
    uint64_t *own = &s->credit.of[unit];
    for (uint64_t *other = NULL; *own < need && (other = richest_other(t, s, unit));) {
        uint64_t moved = min_of(*other, max_of(*other / 2, need - *own));
        *other -= moved;
        *own += moved;
    }
    if (*own < need) {
        t->ceiling.of[unit] += need - *own;
        *own = need;
    }
}

__attribute__((noinline)) static bool add_slowly(tally *t, tally_shard *s, amount more,
                                                 at_ceiling rule) {
    tally_reading now = weir_tally_lock(t);
    bool fits =
        rule == CEILING_RISES || more.of[BYTES] <= now.ceiling.of[BYTES] - now.live.of[BYTES];
    if (fits) {
        borrow(t, s, BYTES, more.of[BYTES]);
        borrow(t, s, BLOCKS, more.of[BLOCKS]);
        spend(s, more);
    }
    weir_tally_unlock(t);
    return fits;
}

bool weir_tally_add(tally *t, amount more, at_ceiling rule) {
    tally_shard *s = own_shard(t);
    spin_acquire(&s->lock);
    bool spent = spend(s, more);
    spin_release(&s->lock);
    return likely(spent) || add_slowly(t, s, more, rule);
}

static inline void refund(tally_shard *s, amount less, unsigned frees) {
    spin_acquire(&s->lock);
    s->credit.of[BYTES] += less.of[BYTES];
    s->credit.of[BLOCKS] += less.of[BLOCKS];
    s->frees_ended += frees;
    spin_release(&s->lock);
}

void weir_tally_remove(tally *t, amount less) {
    refund(own_shard(t), less, 0);
}

weir_status weir_tally_free(weir_resource *self, request *r) {
    if (in_forked_child()) {
        return pass_free(self, r);
    }
    tally_shard *s = own_shard((tally *)self);
    if (likely(s < &((tally *)self)->shards[OWNED_SHARDS])) {
        /* No other thread writes it, and the upstream's lock publishes it. */
        atomic_store_explicit(&s->frees_begun, s->frees_begun + 1, memory_order_relaxed);
    } else {
        s->frees_begun++;
    }
    weir_status status = pass_free(self, r);
    /* Past the end of CUDA, nobody can look a size up. */
    bool counts = counts_as_freed(status) && r->bytes != WEIR_SIZE_UNKNOWN;
    refund(s, counts ? (amount){{r->bytes, 1}} : (amount){}, 1);
    return status;
}

static bool is_freeing(tally_shard *s) {
    spin_acquire(&s->lock);
    bool freeing = s->frees_begun != s->frees_ended;
    spin_release(&s->lock);
    return freeing;
}

void weir_tally_settle(tally *t) {
    EACH_SHARD(i, t->used) {
        while (is_freeing(&t->shards[i])) {
            sched_yield();
        }
    }
}
