/** What the C++ headers share: exceptions, and a reference to a resource. */
#ifndef WEIR_HANDLE_HPP
#define WEIR_HANDLE_HPP

#include <new>
#include <stdexcept>
#include <utility>

#include <weir/weir.h>

namespace weir {

/** Any failure but a lack of memory. `what()` is weir's sentence. */
class error : public std::runtime_error {
  public:
    explicit error(weir_status status) : std::runtime_error(weir_last_error()), status_(status) {
    }
    weir_status status() const noexcept {
        return status_;
    }

  private:
    weir_status status_;
};

class out_of_memory : public std::bad_alloc {
  public:
    explicit out_of_memory(const char *message) : message_(message) {
    }
    const char *what() const noexcept override {
        return message_.what();
    }

  private:
    std::runtime_error message_; /* Unlike a string, it is copied without throwing. */
};

/** Turns a failed call into an exception. */
template <class OutOfMemory = out_of_memory> void check(weir_status status) {
    if (status == WEIR_OUT_OF_MEMORY) {
        throw OutOfMemory(weir_last_error());
    }
    if (status != WEIR_OK) {
        throw error(status);
    }
}

/** Holds a reference of its own to a resource. NULL is the current device's default, as of now. */
class handle {
  public:
    handle() : handle(nullptr) {
    }
    explicit handle(weir_resource *resource) : resource_(resource) {
        if (!resource) {
            check(weir_get_device_default_resource(0, &resource_));
        }
        weir_retain(resource_);
    }
    handle(const handle &other) noexcept : resource_(weir_retain(other.resource_)) {
    }
    handle &operator=(handle other) noexcept {
        std::swap(resource_, other.resource_);
        return *this;
    }
    ~handle() {
        weir_release(resource_);
    }

    weir_resource *get() const noexcept {
        return resource_;
    }
    friend bool operator==(const handle &a, const handle &b) noexcept {
        return a.resource_ == b.resource_;
    }
    friend bool operator!=(const handle &a, const handle &b) noexcept {
        return !(a == b);
    }

  private:
    weir_resource *resource_;
};

} // namespace weir

#endif
