/* Users' own resources: a ledger around their table. */
#include "resources/ledger.h"

weir_status weir_custom_create_sized(size_t table_size, const weir_custom_table *table, void *state,
                                     weir_resource **resource) {
    TRY(weir_clear_result(resource));
    REQUIRE_ARGUMENT(table, "the table");
    ledger_source source = {.state = state, .name = "custom"};
    TRY(weir_read_sized(&source.table, sizeof source.table, table, table_size));
    REQUIRE_ARGUMENT(source.table.allocate, "the table's allocate");
    REQUIRE_ARGUMENT(source.table.free, "the table's free");
    if (source.table.flags & ~(uint64_t)(WEIR_CAPTURE_SAFE | WEIR_HOST_VISIBLE)) {
        return FAIL(WEIR_INVALID_ARGUMENT, "the table's flags, %#llx, hold an unknown one",
                    (unsigned long long)source.table.flags);
    }
    TRY(weir_driver_resolve(0, &source.device));
    return weir_ledger_create(&source, resource);
}
