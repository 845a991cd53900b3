/* The stream and the scratch memory that the peers of peer.h work with. */
#ifndef WEIR_BENCHMARKS_PEERS_SETTING_HPP
#define WEIR_BENCHMARKS_PEERS_SETTING_HPP

#include <exception>
#include <span>

#include <rmm/resource_ref.hpp>

#include "benchmarks/peers/peer.h"

namespace peers {

cudaStream_t stream();
rmm::device_async_resource_ref scratch();

/** A block that is allocated once, and is large enough for any call of CUB's here. */
std::span<char> scratch_ahead();

/** Throws for an error. */
void check(cudaError_t error);
void wait();

/** A copy of the error's message, which lasts until the next one. */
const char *keep_message(const std::exception &error);

template <class Job> const Job &job_of(void (* /*function*/)(const Job &), const void *job) {
    return *static_cast<const Job *>(job);
}

/** `function` as a peer's `run`, which lets no exception through to C. */
template <auto function> const char *guarded(const void *job) try {
    function(job_of(function, job));
    return nullptr;
} catch (const std::exception &error) {
    return keep_message(error);
}

} // namespace peers

#endif
