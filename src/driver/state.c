/* What select.c sets once, and all else reads. */
#include "src/driver/driver.h"

driver_table weir_driver;
int weir_driver_devices;
device_facts weir_driver_facts[DRIVER_MAX_DEVICES];
void (*_Atomic weir_driver_on_start)(void);
