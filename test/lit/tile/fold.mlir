// RUN: tilec-opt %s --canonicalize | FileCheck %s

// The distance is taken exactly, so it cannot wrap.
// CHECK-LABEL: func @length
// CHECK: return %c5_i64, %c0_i64, %c8_i64
func.func @length() -> (i64, i64, i64) {
  %lowest = arith.constant -9223372036854775808 : i64
  %two = arith.constant 2 : i64
  %seven = arith.constant 7 : i64
  %0 = tile.length %two to %seven capacity 8
  %1 = tile.length %seven to %lowest capacity 8
  %2 = tile.length %lowest to %seven capacity 8
  return %0, %1, %2 : i64, i64, i64
}

// CHECK-LABEL: func @mask
// CHECK: %[[ZEROS:.*]] = arith.constant dense<0.0
// CHECK: %[[SHORT:.*]] = tile.mask %arg0 lengths [0: %c3_i64]
// CHECK: return %arg0, %[[SHORT]], %[[ZEROS]]
func.func @mask(%a: tensor<4xf32>, %n: i64) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  %three = arith.constant 3 : i64
  %four = arith.constant 4 : i64
  %zero = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %0 = tile.mask %a lengths [0: %four] fill %zero : tensor<4xf32>
  %1 = tile.mask %a lengths [0: %three] fill %zero : tensor<4xf32>
  %2 = tile.mask %zeros lengths [0: %n] fill %zero : tensor<4xf32>
  return %0, %1, %2 : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func @identities
// CHECK-NEXT: return %arg0
func.func @identities(%a: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = tile.convert %a : tensor<2x4xf32> -> tensor<2x4xf32>
  %1 = tile.broadcast %0 to [0, 1] : tensor<2x4xf32> -> tensor<2x4xf32>
  %2 = tile.permute %1 [0, 1] : tensor<2x4xf32> -> tensor<2x4xf32>
  %3 = tile.reshape %2 : tensor<2x4xf32> -> tensor<2x4xf32>
  return %3 : tensor<2x4xf32>
}

// CHECK-LABEL: func @two_broadcasts
// CHECK-NEXT: tile.broadcast %arg0 to [2] : tensor<4xf32> -> tensor<2x3x4xf32>
func.func @two_broadcasts(%a: tensor<4xf32>) -> tensor<2x3x4xf32> {
  %0 = tile.broadcast %a to [1] : tensor<4xf32> -> tensor<2x4xf32>
  %1 = tile.broadcast %0 to [0, 2] : tensor<2x4xf32> -> tensor<2x3x4xf32>
  return %1 : tensor<2x3x4xf32>
}

// CHECK-LABEL: func @two_permutes
// CHECK-NEXT: tile.permute %arg0 [1, 2, 0] : tensor<2x3x4xf32> -> tensor<3x4x2xf32>
func.func @two_permutes(%a: tensor<2x3x4xf32>) -> tensor<3x4x2xf32> {
  %0 = tile.permute %a [1, 0, 2] : tensor<2x3x4xf32> -> tensor<3x2x4xf32>
  %1 = tile.permute %0 [0, 2, 1] : tensor<3x2x4xf32> -> tensor<3x4x2xf32>
  return %1 : tensor<3x4x2xf32>
}

// CHECK-LABEL: func @two_reshapes
// CHECK-NEXT: tile.reshape %arg0 : tensor<2x4xf32> -> tensor<4x2xf32>
func.func @two_reshapes(%a: tensor<2x4xf32>) -> tensor<4x2xf32> {
  %0 = tile.reshape %a : tensor<2x4xf32> -> tensor<8xf32>
  %1 = tile.reshape %0 : tensor<8xf32> -> tensor<4x2xf32>
  return %1 : tensor<4x2xf32>
}

// CHECK-LABEL: func @splats
// CHECK-DAG: %[[TILE:.*]] = arith.constant dense<3> : tensor<4x2xi32>
// CHECK-DAG: %[[SCALAR:.*]] = arith.constant 3 : i32
// CHECK: return %[[TILE]], %[[SCALAR]]
func.func @splats() -> (tensor<4x2xi32>, i32) {
  %three = arith.constant 3 : i32
  %0 = tile.broadcast %three to [] : i32 -> tensor<2x4xi32>
  %1 = tile.permute %0 [1, 0] : tensor<2x4xi32> -> tensor<4x2xi32>
  %one = arith.constant dense<3> : tensor<1xi32>
  %2 = tile.reshape %one : tensor<1xi32> -> i32
  return %1, %2 : tensor<4x2xi32>, i32
}
