/* The text of the device headers, which NVRTC compiles together with a user's operator. */
#include "kernels/catalog.h"

// clang-format off
const device_header weir_device_headers[] = {
    {"kernels/device/arguments.h", (const char[]){
#embed "device/arguments.h" suffix(, 0)
    }},
    {"kernels/device/base.cuh", (const char[]){
#embed "device/base.cuh" suffix(, 0)
    }},
    {"kernels/device/c_atomics.cuh", (const char[]){
#embed "device/c_atomics.cuh" suffix(, 0)
    }},
    {"kernels/device/c_builtins.cuh", (const char[]){
#embed "device/c_builtins.cuh" suffix(, 0)
    }},
    {"kernels/device/c_half.cuh", (const char[]){
#embed "device/c_half.cuh" suffix(, 0)
    }},
    {"kernels/device/c_math.cuh", (const char[]){
#embed "device/c_math.cuh" suffix(, 0)
    }},
    {"kernels/device/half.cuh", (const char[]){
#embed "device/half.cuh" suffix(, 0)
    }},
    {"kernels/device/keyed.cuh", (const char[]){
#embed "device/keyed.cuh" suffix(, 0)
    }},
    {"kernels/device/map.cuh", (const char[]){
#embed "device/map.cuh" suffix(, 0)
    }},
    {"kernels/device/merge.cuh", (const char[]){
#embed "device/merge.cuh" suffix(, 0)
    }},
    {"kernels/device/operators.cuh", (const char[]){
#embed "device/operators.cuh" suffix(, 0)
    }},
    {"kernels/device/prelude.cuh", (const char[]){
#embed "device/prelude.cuh" suffix(, 0)
    }},
    {"kernels/device/reduce.cuh", (const char[]){
#embed "device/reduce.cuh" suffix(, 0)
    }},
    {"kernels/device/runs.cuh", (const char[]){
#embed "device/runs.cuh" suffix(, 0)
    }},
    {"kernels/device/scan.cuh", (const char[]){
#embed "device/scan.cuh" suffix(, 0)
    }},
    {"kernels/device/bins.h", (const char[]){
#embed "device/bins.h" suffix(, 0)
    }},
    {"kernels/device/groups.cuh", (const char[]){
#embed "device/groups.cuh" suffix(, 0)
    }},
    {"kernels/device/histogram.cuh", (const char[]){
#embed "device/histogram.cuh" suffix(, 0)
    }},
    {"kernels/device/inputs.cuh", (const char[]){
#embed "device/inputs.cuh" suffix(, 0)
    }},
    {"kernels/device/segmented.cuh", (const char[]){
#embed "device/segmented.cuh" suffix(, 0)
    }},
    {"kernels/device/top.cuh", (const char[]){
#embed "device/top.cuh" suffix(, 0)
    }},
    {"kernels/device/summed_tile.cuh", (const char[]){
#embed "device/summed_tile.cuh" suffix(, 0)
    }},
    {},
};
// clang-format on
