/** All of weir's C interface. It needs no CUDA header, and compiles from C11 and C++17 on. */
#ifndef WEIR_WEIR_H
#define WEIR_WEIR_H

#include <weir/adaptors.h>
#include <weir/algorithms.h>
#include <weir/compiler.h>
#include <weir/custom.h>
#include <weir/device.h>
#include <weir/device_ptr.h>
#include <weir/direct.h>
#include <weir/ipc.h>
#include <weir/library.h>
#include <weir/policy.h>
#include <weir/pool.h>
#include <weir/region.h>
#include <weir/resource.h>
#include <weir/stack.h>
#include <weir/statistics.h>
#include <weir/status.h>
#include <weir/stream.h>
#include <weir/tracking.h>
#include <weir/types.h>
#include <weir/vector.h>

#endif
