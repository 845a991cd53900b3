#include "resources/pool/backing/handles.h"

static weir_status map_for(handle_place at, driver_pages handle, uint64_t peers) {
    return weir_driver.map(at.address, at.bytes, handle, peers | UINT64_C(1) << at.device);
}

/* A GPU can have only so many peers at once: eight, without an NVSwitch. */
static weir_status keep_peers_that_work(handle_place at, driver_pages handle, uint64_t claimed) {
    uint64_t working = 0;
    TRY(map_for(at, handle, 0));
    TRY(weir_driver.unmap(at.address, at.bytes));
    for (uint64_t rest = claimed; rest; rest &= rest - 1) {
        uint64_t more = working | (rest & -rest);
        weir_status status = map_for(at, handle, more);
        if (status != WEIR_DRIVER_ERROR) {
            TRY(status);
            TRY(weir_driver.unmap(at.address, at.bytes));
            working = more;
        }
    }
    if (working != claimed) {
        weir_fail(WEIR_DRIVER_ERROR,
                  "device %d cannot open its memory to the devices in mask %#llx", at.device,
                  (unsigned long long)(claimed & ~working));
        weir_print_failure("its pools go on without those peers");
        weir_driver_facts[at.device].peers &= working;
    }
    return map_for(at, handle, working);
}

weir_status weir_handle_map(handle_place at, driver_pages handle) {
    uint64_t peers = at.peer_access ? weir_driver_facts[at.device].peers : 0;
    weir_status status = map_for(at, handle, peers);
    return status == WEIR_DRIVER_ERROR && peers ? keep_peers_that_work(at, handle, peers) : status;
}

static weir_status create_and_map(handle_place at, bool rdma, driver_pages *handle) {
    TRY(weir_driver.pages_create(at.device, at.bytes, rdma, handle));
    weir_status status = weir_handle_map(at, *handle);
    if (status != WEIR_OK) {
        weir_driver.pages_release(*handle);
    }
    return status;
}

/* Under WSL2 some drivers offer RDMA, and then refuse to map a handle that has it. Two refusals in
 * a row, where a plain handle works, tell that from a passing failure. */
weir_status weir_handle_create(handle_place at, driver_pages *handle) {
    bool rdma = weir_driver_facts[at.device].rdma;
    weir_status status = create_and_map(at, rdma, handle);
    if (status == WEIR_DRIVER_ERROR && rdma) {
        status = create_and_map(at, true, handle);
    }
    if (status == WEIR_DRIVER_ERROR && rdma) {
        status = create_and_map(at, false, handle);
        weir_driver_facts[at.device].rdma = status != WEIR_OK;
    }
    return status;
}
