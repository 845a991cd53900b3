/* What weir/_torch calls. _native.pyi lists it. */
#include "python/native/native.h"

#include <map>

#include "python/native/torch/private_pools.hpp"
#include "python/native/torch/shim.hpp"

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
    explicit frame_lists(const books_copy &copy) {
        for (const block &b : copy.blocks) {
            lists[b.stack.get()];
        }
        for (const event &e : copy.events) {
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
        return stack ? lists.at(stack.get()) : Py_None;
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

PyObject *list_counts(const counts &measures) {
    return list_of(measures.all(), [](const auto &groups) {
        return list_of(groups, [](const count &c) {
            return Py_BuildValue("{snsnsnsn}", "current", c.current, "peak", c.peak, "allocated",
                                 c.allocated, "freed", c.freed);
        });
    });
}

FUNCTION(torch_counts) {
    unsigned char device = 0;
    PARSE("b", &device);
    const auto index = static_cast<device_index>(device % POOLS_MAX_DEVICES);
    UNLOCKED(end_finished_waits());
    const device_counts found = read_counts(index);
    return Py_BuildValue("NNn", list_counts(found.all), list_counts(found.of_private_pools),
                         segment_bytes(index));
}

FUNCTION(torch_books) {
    unsigned char device = 0;
    int with_events = 0;
    PARSE("bp", &device, &with_events);
    const auto index = static_cast<device_index>(device % POOLS_MAX_DEVICES);
    UNLOCKED(end_finished_waits());
    try {
        const books_copy copy = copy_books(index, with_events);
        const frame_lists frames(copy);
        PyObject *blocks = list_of(copy.blocks, [&](const block &b) {
            return Py_BuildValue("KnnKOi", address_of(b.memory.ptr), b.memory.bytes,
                                 b.requested_bytes, address_of(b.stream), frames.of(b.stack),
                                 int{b.is_freed});
        });
        PyObject *events = list_of(copy.events, [&](const event &e) {
            return Py_BuildValue("sKnKLOs", e.action, address_of(e.ptr), e.bytes,
                                 address_of(e.stream), static_cast<long long>(e.microseconds),
                                 frames.of(e.stack), e.metadata ? e.metadata->c_str() : "");
        });
        return Py_BuildValue("NNK", blocks, events, address{copy.most_events});
    } catch (const std::exception &error) {
        return native_raise(weir_fail(WEIR_IO_ERROR, "the snapshot failed: %s", error.what()));
    }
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
    METHOD(torch_link),      METHOD(torch_receive_tensors),
    METHOD(torch_take_over), METHOD(torch_counts),
    METHOD(torch_books),     METHOD(torch_set_metadata),
    METHOD(torch_annotate),  {},
};
