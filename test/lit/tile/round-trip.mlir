// RUN: tilec-opt %s | tilec-opt | FileCheck %s
// RUN: tilec-opt %s --mlir-print-op-generic | tilec-opt | FileCheck %s

!plain = !tile.memory<2, f32>

// CHECK-LABEL: func @types
// CHECK-SAME: !tile.memory<0, i1>
// CHECK-SAME: !tile.memory<2, bf16, unit_dim = 1, alignment = 16, whole_rows = true, mappable = true>
func.func @types(%a: !tile.memory<0, i1, alignment = 1>,
                 %b: !tile.memory<2, bf16, mappable = true, whole_rows = true, unit_dim = 1, alignment = 16>) {
  return
}

// CHECK-LABEL: func @kernel
func.func @kernel(%n: i64, %c: i1) {
  // CHECK: %0 = tile.processors
  %0 = tile.processors
  // CHECK: tile.grid (%arg2 in %arg0, %arg3 in %0) attributes {persistent = false, stages = 3 : i64} {
  tile.grid (%i in %n, %j in %0) attributes {stages = 3, persistent = false} {
    // CHECK: %1 = tile.length %arg2 to %arg3 capacity 8
    %1 = tile.length %i to %j capacity 8
    // CHECK: tile.grid (%arg4 in %1) {
    tile.grid (%k in %1) {
      // CHECK: tile.assert %arg1, "why"
      tile.assert %c, "why"
      // CHECK: tile.print ["k is ", ""] %arg4 : i64 {is_unsigned = array<i1: false>}
      tile.print ["k is ", ""] %k : i64 {is_unsigned = array<i1: false>}
    }
  }
  return
}

// CHECK-LABEL: func @memory
func.func @memory(%x: !plain, %n: i64, %i: tensor<4xi64>, %m: tensor<4xi1>, %v: tensor<4xf32>, %count: i32) {
  // CHECK: tile.load %arg0[%arg1 in %arg1, %arg1 along 0 step 2 in %arg1] lengths [0: %arg1] {zero_padded} : !tile.memory<2, f32> -> tensor<4xf32>
  %0 = tile.load %x[%n in %n, %n along 0 step 2 in %n] lengths [0: %n] {zero_padded} : !plain -> tensor<4xf32>
  // CHECK: tile.load %arg0[%arg2 : tensor<4xi64> in %arg1, %arg1 in %arg1] mask %arg3 : tensor<4xi1> other %arg4 : tensor<4xf32> :
  %1 = tile.load %x[%i : tensor<4xi64> in %n, %n in %n] mask %m : tensor<4xi1> other %v : tensor<4xf32> : !plain -> tensor<4xf32>
  // CHECK: tile.store %arg4, %arg0[%arg1 along 0 in %arg1, %arg1 in %arg1] : tensor<4xf32> -> !tile.memory<2, f32>
  tile.store %v, %x[%n along 0 in %n, %n in %n] : tensor<4xf32> -> !plain
  // CHECK: tile.atomic cas acq_rel %arg4, %arg0[%arg1 along 0 in %arg1, %arg1 in %arg1] expected %0 : tensor<4xf32> :
  %2 = tile.atomic cas acq_rel %v, %x[%n along 0 in %n, %n in %n] expected %0 : tensor<4xf32> : tensor<4xf32> -> !plain
  // CHECK: %3 = tile.scratch[%arg1] {zeroed} : !tile.memory<1, i32>
  %3 = tile.scratch [%n] {zeroed} : !tile.memory<1, i32>
  // CHECK: tile.wait %arg5, %3[%arg1 in %arg1] : i32 -> !tile.memory<1, i32>
  tile.wait %count, %3[%n in %n] : i32 -> !tile.memory<1, i32>
  return
}

// CHECK-LABEL: func @shapes
func.func @shapes() {
  // CHECK: tile.iota : tensor<4xi64>
  %0 = tile.iota : tensor<4xi64>
  // CHECK: tile.broadcast %0 to [1] : tensor<4xi64> -> tensor<2x4xi64>
  %1 = tile.broadcast %0 to [1] : tensor<4xi64> -> tensor<2x4xi64>
  // CHECK: tile.permute %1 [1, 0] : tensor<2x4xi64> -> tensor<4x2xi64>
  %2 = tile.permute %1 [1, 0] : tensor<2x4xi64> -> tensor<4x2xi64>
  // CHECK: tile.reshape %2 : tensor<4x2xi64> -> tensor<8xi64>
  %3 = tile.reshape %2 : tensor<4x2xi64> -> tensor<8xi64>
  // CHECK: tile.slice %3 along 0 from 7 step -2 : tensor<8xi64> -> tensor<4xi64>
  %4 = tile.slice %3 along 0 from 7 step -2 : tensor<8xi64> -> tensor<4xi64>
  // CHECK: tile.concat %0, %4 along 0 : tensor<4xi64>, tensor<4xi64> -> tensor<8xi64>
  %5 = tile.concat %0, %4 along 0 : tensor<4xi64>, tensor<4xi64> -> tensor<8xi64>
  // CHECK: tile.gather %5[%0] along 0 : tensor<8xi64>, tensor<4xi64> -> tensor<4xi64>
  %6 = tile.gather %5[%0] along 0 : tensor<8xi64>, tensor<4xi64> -> tensor<4xi64>
  return
}

// CHECK-LABEL: func @compute
func.func @compute(%a: tensor<4x4xf32>, %n: i64, %z: f32) {
  // CHECK: tile.mask %arg0 lengths [1: %arg1] fill %arg2 : tensor<4x4xf32>
  %0 = tile.mask %a lengths [1: %n] fill %z : tensor<4x4xf32>
  // CHECK: tile.convert %0 {is_unsigned} : tensor<4x4xf32> -> tensor<4x4xi8>
  %1 = tile.convert %0 {is_unsigned} : tensor<4x4xf32> -> tensor<4x4xi8>
  // CHECK: tile.dot %arg0, %arg0, %0 precision tf32 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  %2 = tile.dot %a, %a, %0 precision tf32 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  // CHECK: tile.reduce %2 along 1 from %arg2 {commutative} : (tensor<4x4xf32>), (f32) -> tensor<4xf32> {
  %3 = tile.reduce %2 along 1 from %z {commutative} : (tensor<4x4xf32>), (f32) -> tensor<4xf32> {
  ^bb0(%p: f32, %q: f32):
    // CHECK: tile.yield %arg3 : f32
    tile.yield %p : f32
  }
  // CHECK: tile.scan %3 along 0 length %arg1 {reverse} : tensor<4xf32> -> tensor<4xf32> {
  %4 = tile.scan %3 along 0 length %n {reverse} : tensor<4xf32> -> tensor<4xf32> {
  ^bb0(%p: f32, %q: f32):
    tile.yield %q : f32
  }
  // CHECK: tile.sort %3, %4 along 0 {descending} : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>, tensor<4xf32>
  %5:2 = tile.sort %3, %4 along 0 {descending} : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>, tensor<4xf32>
  return
}

// CHECK-LABEL: func.func @views
func.func @views(%x: !tile.memory<1, f32>, %n: i64) {
  // CHECK: tile.view {{.*}} {overlaps} : !tile.memory<1, f32> -> !tile.memory<2, i16>
  %view = tile.view %x at %n [%n, %n] strides [%n, %n] {overlaps} : !tile.memory<1, f32> -> !tile.memory<2, i16>
  return
}
