#include "resources/adaptors/shards.h"

#include <pthread.h>
#include <unistd.h>

static shard_set taken;
static pthread_key_t owned_bit;
static bool has_key;
static thread_local thread_place place;

static thread_place shared_place(uint32_t id) {
    return (thread_place){OWNED_SHARDS + (id % (SHARDS - OWNED_SHARDS)), id};
}

static void at_thread_end(void *bit) {
    place = shared_place(place.id); /* Later destructors of this thread may still call. */
    taken &= ~(uint64_t)(uintptr_t)bit;
}

static void create_key(void) {
    has_key = pthread_key_create(&owned_bit, at_thread_end) == 0;
}

/* The lowest free shard, so that short-lived threads do not spread over all of them. */
__attribute__((noinline)) static thread_place find_place(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    uint32_t id = (uint32_t)gettid();
    for (uint64_t seen = taken; has_key && __builtin_ctzll(~seen) < OWNED_SHARDS;) {
        uint64_t bit = ~seen & (seen + 1);
        if (atomic_compare_exchange_weak(&taken, &seen, seen | bit)) {
            pthread_setspecific(owned_bit, (void *)(uintptr_t)bit);
            return (thread_place){(uint32_t)__builtin_ctzll(bit), id};
        }
    }
    return shared_place(id);
}

thread_place weir_thread_place(void) {
    if (__builtin_expect(!place.id, 0)) {
        place = find_place();
    }
    return place;
}
