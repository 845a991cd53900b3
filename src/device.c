#include <string.h>

#include "src/driver/driver.h"
#include "src/numbers.h"
#include "src/proc.h"
#include "src/reclaim.h"

weir_status weir_device_free_bytes(int device, size_t *bytes) {
    TRY(weir_driver.free_bytes(device, bytes));
    /* On an integrated GPU, CUDA counts the host's file cache as used. */
    const device_facts *facts = &weir_driver_facts[device];
    if (facts->integrated) {
        size_t available = weir_proc_bytes("/proc/meminfo", "MemAvailable:");
        *bytes = max_of(*bytes, min_of(available, facts->total_bytes));
    }
    return WEIR_OK;
}

weir_status weir_device_stream_create(int device, weir_stream *stream) {
    weir_status status = WEIR_OK;
    WITH_RECLAIM(status, device, weir_driver.stream_create(device, stream));
    return status;
}

weir_status weir_driver_resolve(weir_device device, int *ordinal) {
    TRY(weir_driver_start());
    if (device < 0 || device > weir_driver_devices) {
        return FAIL(WEIR_INVALID_ARGUMENT, "there is no device %lld: this process sees %d",
                    (long long)device - 1, weir_driver_devices);
    }
    *ordinal = device ? (int)device - 1 : 0;
    return device || weir_driver_devices == 1 ? WEIR_OK : weir_driver.current_device(ordinal);
}

weir_status weir_get_device_count(int *count) {
    REQUIRE_ARGUMENT(count, "the place for the count");
    *count = 0;
    TRY(weir_driver_start());
    *count = weir_driver_devices;
    return WEIR_OK;
}

weir_status weir_get_current_device(int *ordinal) {
    REQUIRE_ARGUMENT(ordinal, "the place for the ordinal");
    return weir_driver_resolve(0, ordinal);
}

weir_status weir_device_wait(weir_device device) {
    int ordinal = 0;
    TRY(weir_driver_resolve(device, &ordinal));
    return weir_driver.device_wait(ordinal);
}

weir_status weir_get_device_info_sized(size_t info_size, weir_device device,
                                       weir_device_info *info) {
    REQUIRE_ARGUMENT(info, "the place for the device's description");
    int ordinal = 0;
    TRY(weir_driver_resolve(device, &ordinal));
    weir_device_info found = {.total_bytes = weir_driver_facts[ordinal].total_bytes};
    memcpy(found.name, weir_driver_facts[ordinal].name, sizeof found.name);
    TRY(weir_device_free_bytes(ordinal, &found.free_bytes));
    weir_write_sized(info, info_size, &found, sizeof found);
    return WEIR_OK;
}
