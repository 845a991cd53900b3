/* Finds kernels by name: among the prebuilt ones, or by compiling. Each name is looked for once. */
#include "kernels/catalog.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <cuda_runtime_api.h>

#include "kernels/compile.h"
#include "kernels/radix.h"
#include "src/status.h"

enum { BUCKETS = 1024, NAME_BYTES = 256 };

typedef struct key {
    kernel_name name;
    uint64_t operators[KERNEL_OPERATORS];
    kernel_input inputs[2];
    int64_t target; /**< A device, or minus an architecture that it was compiled ahead for. */
} key;

/* Entries are only ever added, so readers need no lock. */
typedef struct entry {
    struct entry *next;
    key key;
    found_kernel kernel;
} entry;

static entry *_Atomic buckets[BUCKETS];
static pthread_mutex_t finding = PTHREAD_MUTEX_INITIALIZER;

/* An address would not do: another operator may come to stand there. An id is odd if its
 * operator has pointers. */
static uint64_t id_of(weir_operator *definition) {
    static _Atomic uint64_t last_id;
    uint64_t id = definition ? __atomic_load_n(&definition->id, __ATOMIC_RELAXED) : 0;
    if (definition && !id) {
        uint64_t fresh = (2 * ++last_id) + weir_operator_may_write(definition);
        return __atomic_compare_exchange_n(&definition->id, &id, fresh, false, __ATOMIC_RELAXED,
                                           __ATOMIC_RELAXED)
                   ? fresh
                   : id;
    }
    return id;
}

bool weir_kernel_has_pointers(weir_operator *definition) {
    return id_of(definition) % 2;
}

static entry *_Atomic *bucket_of(const key *k) {
    uint64_t words[sizeof *k / sizeof(uint64_t)];
    memcpy(words, k, sizeof words);
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        hash = (hash * 31) + words[i];
    }
    return &buckets[(hash * UINT64_C(0x9E3779B97F4A7C15) >> 32) % BUCKETS];
}

static const entry *known(const key *k) {
    const entry *e = *bucket_of(k);
    while (e && memcmp(&e->key, k, sizeof *k) != 0) {
        e = e->next;
    }
    return e;
}

static void spell(const kernel_name *name, char text[NAME_BYTES]) {
    static const char letters[] = "abtfgn";
    const char *values[] = {name->a, name->b, name->t, name->f, name->g, name->n};
    memcpy(text, name->pattern, strlen(name->pattern) + 1);
    for (char *at = NULL; (at = strchr(text, '$'));) {
        const char *part = values[strchr(letters, at[1]) - letters];
        size_t length = strlen(part);
        memmove(at + length, at + 2, strlen(at + 2) + 1);
        memcpy(at, part, length); // NOLINT(bugprone-not-null-terminated-result)
    }
}

static bool is_plain(const key *k) {
    return !k->operators[0] && !k->operators[1] && !k->inputs[0].from && !k->inputs[1].from;
}

static const void *prebuilt(const key *k, const char *name) {
    for (size_t module = 0; is_plain(k) && weir_prebuilt_modules[module]; module++) {
        for (const prebuilt_kernel *each = *weir_prebuilt_modules[module]; each->name; each++) {
            if (strcmp(each->name, name) == 0) {
                return each->function;
            }
        }
    }
    return NULL;
}

static weir_status load(const void *function, struct cudaFuncAttributes *attributes) {
    return weir_kernel_check(cudaFuncGetAttributes(attributes, function), "loading a kernel");
}

static weir_status remember(const key *k, found_kernel kernel, const entry **added) {
    entry *e = malloc(sizeof *e);
    if (!e) {
        return FAIL_HOST_MEMORY();
    }
    *e = (entry){*bucket_of(k), *k, kernel};
    while (!atomic_compare_exchange_weak(bucket_of(k), &e->next, e)) {
    }
    *added = e;
    return WEIR_OK;
}

static weir_status add(const key *k, const void *function, const entry **added) {
    enum { HOPPER = 90 };
    struct cudaFuncAttributes attributes;
    int at_once = 0;
    TRY(load(function, &attributes));
    TRY(weir_kernel_check(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&at_once, function, KERNEL_THREADS, 0),
        "asking for a kernel's occupancy"));
    /* The operator of a computed input must not write. */
    bool may_write = (k->operators[0] | k->operators[1]) % 2;
    return remember(
        k, (found_kernel){function, attributes.ptxVersion >= HOPPER, may_write, (unsigned)at_once},
        added);
}

static weir_status compile(const key *k, const char *name, const kernel_operators *operators,
                           const entry **added) {
    if (k->target < 0) {
        char *code = NULL;
        TRY(weir_kernel_build(name, *operators, (int)-k->target, &code));
        free(code);
        return remember(k, (found_kernel){}, added);
    }
    const void *function = NULL;
    TRY(weir_kernel_compile(name, *operators, (int)k->target, &function));
    return add(k, function, added);
}

static weir_status find_new(const key *k, const kernel_operators *operators, const entry **added) {
    char name[NAME_BYTES];
    spell(&k->name, name);
    const void *function = prebuilt(k, name);
    if (function && k->target < 0) {
        return remember(k, (found_kernel){}, added);
    }
    if (function) {
        /* A launch by handle saves the runtime a search. */
        cudaKernel_t handle = NULL;
        TRY(weir_kernel_check(cudaGetKernel(&handle, function), "finding a kernel"));
        return add(k, handle, added);
    }
    /* Threads that share an operator compile it once. A prebuilt kernel waits for no compiler. */
    pthread_mutex_lock(&finding);
    weir_status status = (*added = known(k)) ? WEIR_OK : compile(k, name, operators, added);
    pthread_mutex_unlock(&finding);
    return status;
}

weir_status weir_kernel_find(const kernel_name *name, const kernel_operators *operators, int device,
                             found_kernel *found) {
    key k = {*name, {}, {operators->inputs[0], operators->inputs[1]}, device};
    for (int i = 0; i < KERNEL_OPERATORS; i++) {
        k.operators[i] = id_of(operators->at[i]);
    }
    const entry *e = known(&k);
    if (unlikely(!e)) {
        TRY(find_new(&k, operators, &e));
    }
    *found = e->kernel;
    return WEIR_OK;
}

weir_status weir_kernel_compile_ahead(const kernel_name *name, const kernel_operators *operators,
                                      int architecture) {
    return weir_kernel_find(name, operators, -architecture, &(found_kernel){});
}

static weir_status preload(const void *function) {
    return load(function, &(struct cudaFuncAttributes){});
}

static weir_status preload_radix(radix_kernels kernels) {
    TRY(preload(kernels.at_once[0].function));
    TRY(preload(kernels.at_once[1].function));
    TRY(preload(kernels.count_digits.function));
    return preload(kernels.pass.function);
}

weir_status weir_kernels_preload(void) {
    for (size_t module = 0; weir_prebuilt_modules[module]; module++) {
        for (const prebuilt_kernel *k = *weir_prebuilt_modules[module]; k->name; k++) {
            TRY(preload(k->function));
        }
    }
    for (size_t key_size = 1; key_size <= 8; key_size *= 2) {
        for (size_t value_size = 0; value_size <= 8; value_size += value_size ? value_size : 1) {
            TRY(preload_radix(weir_radix_kernels(key_size, false, value_size)));
            TRY(preload_radix(weir_radix_kernels(key_size, true, value_size)));
        }
    }
    return WEIR_OK;
}
