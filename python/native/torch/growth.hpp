/**
 * The history's events for the pool's growth and shrinking: segment_map and segment_unmap.
 *
 * The pool tells nobody of its addresses. So they are surveyed when a tensor lies outside those
 * that the history knows, and when memory may have gone. The events are the difference.
 */
#ifndef WEIR_PYTHON_TORCH_GROWTH_HPP
#define WEIR_PYTHON_TORCH_GROWTH_HPP

#include <mutex>

#include "python/native/torch/survey.hpp"

namespace shim {

/** With the history, it starts from what is held now, or stops. */
void follow_growth(bool enabled);

/** Records what has come and gone since the last look. */
void note_growth(device_index device, const context &stack);

/** The same, if a new block needs it. Keep the result until that block is in the books. */
[[nodiscard]] std::unique_lock<std::mutex> note_growth_for(const block &b);

/** The same for a snapshot. The events end with exactly the addresses of the survey. */
std::pair<survey, history_copy> survey_with_history(device_index device);

} // namespace shim

#endif
