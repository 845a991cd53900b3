/* Globals that outlive CUDA. This program prints nothing, and exits with 0. */
#include "check.h"

typedef struct particle {
    float mass;
    int charge;
} particle;

static WEIR_VECTOR(double) weights;
static WEIR_VECTOR(particle) particles;

static weir_resource *plain;
static void *plain_block;

/* Destructors run after CUDA has shut down. */
__attribute__((destructor)) static void clean_up(void) {
    bool good =
        weir_vector_destroy(&weights) == WEIR_OK && weir_vector_destroy(&particles) == WEIR_OK;

    /* Without the shutdown-tolerant adaptor, the same free says that CUDA is gone. */
    good = good && (!plain_block || weir_free_sync(plain, plain_block, 64) == WEIR_SHUTDOWN);
    weir_release(plain);
    if (!good) {
        fprintf(stderr, "clean-up went wrong: %s\n", weir_last_error());
        _Exit(EXIT_FAILURE);
    }
}

int main(void) {
    /* The default resource is a shutdown-tolerant pool. */
    check(weir_vector_resize(WEIR_DEFAULT_POLICY, &weights, 25, NULL));
    check(weir_vector_resize(WEIR_DEFAULT_POLICY, &particles, 16, &(particle){1.5F, -1}));

    particle last = {0};
    check(weir_get(WEIR_DEFAULT_POLICY, particles.data, particles.size - 1, &last));

    check(weir_cuda_create(NULL, &plain));
    check(weir_alloc_sync(plain, 64, &plain_block));
    return weights.size == 25 && last.charge == -1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
