/* RMM's pool, arena and binning resources. Each has half of the card up front, and is called
 * through its own type. The bins are those of RMM's own benchmark, 256 KiB to 4 MiB. */
#include <exception>
#include <string_view>

#include <rmm/cuda_device.hpp>
#include <rmm/mr/arena_memory_resource.hpp>
#include <rmm/mr/binning_memory_resource.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

#include "benchmarks/subject.h"

namespace {

void (*destroy_resource)(void *);

template <class Resource> allocator wrap(Resource *resource) {
    destroy_resource = [](void *self) { delete static_cast<Resource *>(self); };
    return {
        resource,
        [](void *self, size_t bytes, weir_stream stream, void **ptr) {
            try {
                *ptr =
                    static_cast<Resource *>(self)->allocate(stream, bytes, WEIR_DEFAULT_ALIGNMENT);
                return true;
            } catch (const std::exception &) {
                return false;
            }
        },
        [](void *self, void *ptr, size_t bytes, weir_stream stream) {
            static_cast<Resource *>(self)->deallocate(stream, ptr, bytes, WEIR_DEFAULT_ALIGNMENT);
            return true;
        }};
}

bool create(const char *variant, allocator *made) {
    namespace mr = rmm::mr;
    size_t bytes = rmm::percent_of_free_device_memory(50);
    if (std::string_view(variant) == "arena") {
        *made = wrap(new mr::arena_memory_resource(mr::cuda_memory_resource{}, bytes));
    } else if (std::string_view(variant) == "binning") {
        *made = wrap(new mr::binning_memory_resource(
            mr::pool_memory_resource(mr::cuda_memory_resource{}, bytes), 18, 22));
    } else {
        *made = wrap(new mr::pool_memory_resource(mr::cuda_memory_resource{}, bytes));
    }
    return true;
}

void destroy(allocator made) {
    destroy_resource(made.self);
}

} // namespace

const subject benchmark_subject = {create, destroy};
