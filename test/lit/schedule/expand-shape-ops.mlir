// RUN: tilec-opt %s --tilegpu-expand-shape-ops | FileCheck %s

!t = tensor<4x8xf32>

// CHECK-LABEL: @slices
// CHECK: tilegpu.write %arg0, %[[FIRST:.*]] :
// CHECK: tilegpu.read %[[FIRST]] at [0, 3]
// CHECK: tilegpu.write %arg0, %[[SECOND:.*]] :
// CHECK: tilegpu.pick %[[SECOND]]
func.func @slices(%t: !t) -> (tensor<4x2xf32>, !t) {
  %part = tile.slice %t along 1 from 3 step 1 : !t -> tensor<4x2xf32>
  %flipped = tile.slice %t along 1 from 7 step -1 : !t -> !t
  return %part, %flipped : tensor<4x2xf32>, !t
}

// CHECK-LABEL: @concat
// CHECK: tilegpu.write %arg0, %[[ALL:.*]] at [0, 0]
// CHECK: tilegpu.write %arg1, %[[ALL]] at [4, 0]
// CHECK: tilegpu.read %[[ALL]]
func.func @concat(%a: !t, %b: !t) -> tensor<8x8xf32> {
  %all = tile.concat %a, %b along 0 : !t, !t -> tensor<8x8xf32>
  return %all : tensor<8x8xf32>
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
