/* What weir/_torch calls. _native.pyi lists it. */
#include "python/native/native.h"

#include <cstring>
#include <map>

#include "python/native/torch/figures.hpp"
#include "python/native/torch/shim.hpp"
#include "python/native/torch/snapshot.hpp"

namespace {

using namespace shim;

PyObject *trace_function;

void fire_callbacks(void *ptr, bool is_new) {
    if (Py_IsInitialized()) {
        const PyGILState_STATE state = PyGILState_Ensure();
        PyObject *pending[3];
        PyErr_Fetch(&pending[0], &pending[1], &pending[2]);
        Py_XDECREF(PyObject_CallFunction(trace_function, "Ki", address_of(ptr), int{is_new}));
        PyErr_Restore(pending[0], pending[1], pending[2]);
        PyGILState_Release(state);
    }
}

/* Each stack's frames, made once. */
class frame_lists {
  public:
    explicit frame_lists(const snapshot_part &part) {
        for (const snapshot_segment &segment : part.segments) {
            for (const segment_block &b : segment.blocks) {
                lists[b.stack.get()];
            }
        }
        for (const event &e : part.history.events) {
            lists[e.stack.get()];
        }
        lists.erase(nullptr);
        std::vector<void *> all;
        all.reserve(lists.size());
        for (const auto &[stack, list] : lists) {
            all.push_back(stack);
        }
        const std::vector<void *> made = torch.symbolize(all);
        for (size_t i = 0; i < made.size(); i++) {
            lists[all[i]] = static_cast<PyObject *>(made[i]);
        }
    }

    frame_lists(const frame_lists &) = delete;
    frame_lists &operator=(const frame_lists &) = delete;

    ~frame_lists() {
        for (const auto &[stack, list] : lists) {
            Py_XDECREF(list);
        }
    }

    [[nodiscard]] PyObject *of(const context &stack) const {
        return lists.at(stack.get());
    }

  private:
    std::map<void *, PyObject *> lists;
};

template <class Items, class Convert> PyObject *list_of(const Items &items, Convert convert) {
    PyObject *list = PyList_New(0);
    for (const auto &item : items) {
        native_append(&list, list ? convert(item) : nullptr);
    }
    return list;
}

FUNCTION(torch_link) {
    const char *folder = nullptr;
    PARSE("y", &folder);
    /* The interpreter's lock stays held: a second link would take our methods for PyTorch's own. */
    static bool is_linked;
    const weir_status status = is_linked ? WEIR_OK : link(std::string(folder));
    is_linked = status == WEIR_OK;
    return is_linked ? Py_NewRef(Py_None) : native_raise(status);
}

FUNCTION(torch_receive_tensors) {
    PARSE("");
    receive_tensors();
    Py_RETURN_NONE;
}

FUNCTION(torch_take_over) {
    PARSE("O", &trace_function);
    Py_INCREF(trace_function);
    CALL(take_over(fire_callbacks));
    Py_RETURN_NONE;
}

FUNCTION(torch_complete_reports) {
    int minor = 0;
    PARSE("i", &minor);
    return PyBool_FromLong(complete_reports(minor));
}

FUNCTION(torch_figures) {
    unsigned char device = 0;
    const char *numbers = nullptr;
    Py_ssize_t length = 0;
    PARSE("by#", &device, &numbers, &length);
    figures found = {};
    std::memcpy(&found, numbers, std::min<size_t>(length, sizeof found));
    UNLOCKED(found = whole_figures(static_cast<device_index>(device % POOLS_MAX_DEVICES), found));
    return PyBytes_FromStringAndSize(reinterpret_cast<const char *>(&found), sizeof found);
}

PyObject *dict_of(const snapshot_segment &s, int device, const frame_lists &frames) {
    PyObject *blocks = list_of(s.blocks, [&](const segment_block &b) {
        const char *const active = b.is_allocated ? "active_allocated" : "active_pending_free";
        return Py_BuildValue("{sK sn sn ss sN}", "address", address{b.address}, "size", b.bytes,
                             "requested_size", b.requested_bytes, "state",
                             b.is_active ? active : "inactive", "frames",
                             b.stack ? Py_NewRef(frames.of(b.stack)) : PyList_New(0));
    });
    const segment_block &first = s.blocks.front();
    return Py_BuildValue("{si sK sn sn sn sn sK ss s(ii) sO s[] sN}", "device", device, "address",
                         address{first.address}, "total_size", s.bytes, "allocated_size",
                         s.allocated_bytes, "active_size", s.active_bytes, "requested_size",
                         s.requested_bytes, "stream", address_of(s.stream), "segment_type",
                         first.is_small ? "small" : "large", "segment_pool_id", 0, 0,
                         "is_expandable", Py_True, "frames", "blocks", blocks);
}

PyObject *dict_of(const event &e, const frame_lists &frames) {
    PyObject *dict =
        Py_BuildValue("{ss sK sn sK sL ss ss s(ii)}", "action", name_of(e.what), "addr",
                      address_of(e.ptr), "size", e.bytes, "stream", address_of(e.stream), "time_us",
                      static_cast<long long>(e.microseconds), "compile_context", "N/A",
                      "user_metadata", e.metadata ? e.metadata->c_str() : "", "pool_id", 0, 0);
    if (dict && e.stack && PyDict_SetItemString(dict, "frames", frames.of(e.stack)) != 0) {
        Py_CLEAR(dict);
    }
    return dict;
}

FUNCTION(torch_snapshot) {
    unsigned char device = 0;
    Py_ssize_t bytes = 0;
    Py_ssize_t small_bytes = 0;
    int with_events = 0;
    PARSE("bnnp", &device, &bytes, &small_bytes, &with_events);
    const auto index = static_cast<device_index>(device % POOLS_MAX_DEVICES);
    try {
        const snapshot_part part = take_snapshot(index, bytes, small_bytes, with_events);
        const frame_lists frames(part);
        return Py_BuildValue(
            "NNK",
            list_of(part.segments, [&](const auto &s) { return dict_of(s, device, frames); }),
            list_of(part.history.events, [&](const event &e) { return dict_of(e, frames); }),
            address{part.history.most_events});
    } catch (const std::exception &error) {
        return native_raise(weir_fail(WEIR_IO_ERROR, "the snapshot failed: %s", error.what()));
    }
}

FUNCTION(torch_empty_private_pools) {
    PARSE("");
    CALL([] {
        try {
            native.empty_cache(self, {});
            return WEIR_OK;
        } catch (const std::exception &error) {
            return weir_fail(WEIR_DRIVER_ERROR, "%s", error.what());
        }
    }());
    Py_RETURN_NONE;
}

FUNCTION(torch_set_metadata) {
    const char *text = nullptr;
    PARSE("s", &text);
    set_metadata(text);
    Py_RETURN_NONE;
}

FUNCTION(torch_annotate) {
    address ptr = 0;
    const char *text = nullptr;
    PARSE("Ks", &ptr, &text);
    return PyBool_FromLong(annotate(reinterpret_cast<void *>(ptr), text));
}

} // namespace

PyMethodDef native_torch_methods[] = {
    METHOD(torch_link),
    METHOD(torch_receive_tensors),
    METHOD(torch_take_over),
    METHOD(torch_complete_reports),
    METHOD(torch_figures),
    METHOD(torch_snapshot),
    METHOD(torch_set_metadata),
    METHOD(torch_annotate),
    METHOD(torch_empty_private_pools),
    {},
};
