// RUN: tilec-opt %s --tilegpu-expand-shape-ops | FileCheck %s

!t = tensor<4x8xf32>

// CHECK-LABEL: @slice_of_buffer
// CHECK: tilegpu.read %arg0 at [0, 3] {{.*}} -> tensor<4x2xf32>
// CHECK-NOT: tile.slice
func.func @slice_of_buffer(%buffer: !tilegpu.buffer<4x8xf32, inner 1, row_bytes 32>) -> tensor<4x2xf32> {
  %t = tilegpu.read %buffer : !tilegpu.buffer<4x8xf32, inner 1, row_bytes 32> -> !t
  %part = tile.slice %t along 1 from 3 step 1 : !t -> tensor<4x2xf32>
  return %part : tensor<4x2xf32>
}

// An index is clamped before it is narrowed, or 2^32 would pick position 0.
// CHECK-LABEL: @gather
// CHECK: %[[NEAR:.*]] = arith.minui %arg1
// CHECK: arith.trunci %[[NEAR]]
// CHECK: tilegpu.pick
func.func @gather(%t: !t, %index: tensor<4x8xi64>) -> !t {
  %picked = tile.gather %t[%index] along 1 : !t, tensor<4x8xi64> -> !t
  return %picked : !t
}

// CHECK-LABEL: @scalar_atomic
// CHECK: %[[OLD:.*]] = tile.atomic {{.*}} : tensor<1xi32>
// CHECK: tile.reshape %[[OLD]] : tensor<1xi32> -> i32
func.func @scalar_atomic(%x: !tile.memory<1, i32>, %i: i64, %v: i32) -> i32 {
  %old = tile.atomic add relaxed %v, %x[%i in %i] : i32 -> !tile.memory<1, i32>
  return %old : i32
}
