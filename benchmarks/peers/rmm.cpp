/* RMM's pool, arena and binning resources. Each but the growing pool has half of the card up front,
 * and is called through its own type. The bins are those of RMM's own benchmark, 256 KiB to 4 MiB.
 * The stacks take the text that weir's take, of which only the first word and the value count. */
#include <exception>
#include <string>
#include <string_view>

#include <rmm/cuda_device.hpp>
#include <rmm/mr/arena_memory_resource.hpp>
#include <rmm/mr/binning_memory_resource.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/limiting_resource_adaptor.hpp>
#include <rmm/mr/logging_resource_adaptor.hpp>
#include <rmm/mr/pinned_host_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>
#include <rmm/mr/statistics_resource_adaptor.hpp>
#include <rmm/mr/tracking_resource_adaptor.hpp>

#include <weir/rmm.hpp>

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

std::string value_in(std::string_view text) {
    text.remove_prefix(text.find('=') + 1);
    return std::string(text.substr(0, text.find(' ')));
}

allocator make(std::string_view variant) {
    namespace mr = rmm::mr;
    size_t bytes = rmm::percent_of_free_device_memory(50);
    if (variant == "weir") {
        /* Behind the type-erased handle through which RMM calls its current resource. */
        weir_resource *pool = nullptr;
        weir::check(weir_pool_create(nullptr, nullptr, &pool));
        const weir::rmm_resource resource(pool);
        weir_release(pool);
        return wrap(new cuda::mr::any_resource<cuda::mr::device_accessible>(resource));
    }
    if (variant == "growing") {
        return wrap(new mr::pool_memory_resource(mr::cuda_memory_resource{}, 0));
    }
    if (variant == "arena") {
        return wrap(new mr::arena_memory_resource(mr::cuda_memory_resource{}, bytes));
    }
    if (variant.ends_with("pinned")) {
        return wrap(new mr::pool_memory_resource(mr::pinned_host_memory_resource{},
                                                 std::stoull(value_in(variant))));
    }
    mr::pool_memory_resource pool(mr::cuda_memory_resource{}, bytes);
    if (variant == "binning") {
        return wrap(new mr::binning_memory_resource(pool, 18, 22));
    }
    if (variant.starts_with("logging")) {
        return wrap(new mr::logging_resource_adaptor(pool, value_in(variant)));
    }
    if (variant.starts_with("limiting")) {
        return wrap(new mr::limiting_resource_adaptor(pool, std::stoull(value_in(variant))));
    }
    if (variant.starts_with("statistics")) {
        return wrap(new mr::statistics_resource_adaptor(pool));
    }
    if (variant.starts_with("tracking")) {
        return wrap(new mr::tracking_resource_adaptor(pool));
    }
    return wrap(new mr::pool_memory_resource(pool));
}

bool create(const char *variant, allocator *made) {
    *made = make(variant);
    return true;
}

void destroy(allocator made) {
    destroy_resource(made.self);
}

} // namespace

const subject benchmark_subject = {create, destroy, nullptr, nullptr};
