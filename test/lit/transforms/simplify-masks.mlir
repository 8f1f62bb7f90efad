// RUN: tilec-opt %s --tile-simplify-masks | FileCheck %s

!m = !tile.memory<2, f32>
!t = tensor<8x8xf32>

// CHECK-LABEL: @span_ends_at_the_edge
// CHECK-NOT: lengths
// CHECK-NOT: zero_padded
// CHECK: return
func.func @span_ends_at_the_edge(%x: !m, %at: i64, %n: i64) -> !t {
  %zero = arith.constant 0.0 : f32
  %length = tile.length %at to %n capacity 8
  %t = tile.load %x[%at along 0 in %n, %at along 1 in %n] lengths [1: %length] : !m -> !t
  %u = tile.permute %t [1, 0] : !t -> !t
  %v = tile.mask %u lengths [0: %length] fill %zero : !t
  tile.store %v, %x[%at along 0 in %n, %at along 1 in %n] lengths [0: %length] : !t -> !m
  return %v : !t
}

// CHECK-LABEL: @span_ends_inside
// CHECK: %[[T:.*]] = tile.load {{.*}} lengths [1: %{{.*}}] {zero_padded}
// CHECK-NEXT: return %[[T]]
func.func @span_ends_inside(%x: !m, %at: i64, %stop: i64, %n: i64) -> !t {
  %zero = arith.constant 0.0 : f32
  %length = tile.length %at to %stop capacity 8
  %t = tile.load %x[%at along 0 in %n, %at along 1 in %n] lengths [1: %length] : !m -> !t
  %v = tile.mask %t lengths [1: %length] fill %zero : !t
  return %v : !t
}

// CHECK-LABEL: @masks_that_stay
// CHECK-COUNT-2: tile.mask
func.func @masks_that_stay(%x: !m, %at: i64, %n: i64) -> (!t, !t) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %length = tile.length %at to %n capacity 8
  %t = tile.load %x[%at along 0 in %n, %at along 1 in %n] lengths [1: %length] : !m -> !t
  %e = math.exp %t : !t
  %afterArithmetic = tile.mask %e lengths [1: %length] fill %zero : !t
  %otherFill = tile.mask %t lengths [1: %length] fill %one : !t
  return %afterArithmetic, %otherFill : !t, !t
}

// CHECK-LABEL: @one_mask_serves_a_conversion
// CHECK: %[[MASKED:.*]] = tile.mask
// CHECK: %[[HALF:.*]] = tile.convert %[[MASKED]]
// CHECK-NEXT: return %[[MASKED]], %[[HALF]]
func.func @one_mask_serves_a_conversion(%t: !t, %length: i64) -> (!t, tensor<8x8xf16>) {
  %zero = arith.constant 0.0 : f32
  %halfZero = arith.constant 0.0 : f16
  %masked = tile.mask %t lengths [1: %length] fill %zero : !t
  %half = tile.convert %t : !t -> tensor<8x8xf16>
  %both = tile.mask %half lengths [1: %length] fill %halfZero : tensor<8x8xf16>
  return %masked, %both : !t, tensor<8x8xf16>
}

// CHECK-LABEL: @transposes_come_last
// CHECK: %[[MASKED:.*]] = tile.mask %arg0 lengths [0: %arg1]
// CHECK-NEXT: %[[TURNED:.*]] = tile.permute %[[MASKED]]
// CHECK-NEXT: return %[[TURNED]]
func.func @transposes_come_last(%t: !t, %length: i64) -> !t {
  %zero = arith.constant 0.0 : f32
  %turned = tile.permute %t [1, 0] : !t -> !t
  %masked = tile.mask %turned lengths [1: %length] fill %zero : !t
  return %masked : !t
}

// CHECK-LABEL: @masked_already
// CHECK: %[[BOTH:.*]] = tile.mask %arg0 lengths [0: %arg1, 1: %arg2]
// CHECK-NEXT: %[[TURNED:.*]] = tile.permute %[[BOTH]]
// CHECK-NEXT: %[[SHORTER:.*]] = tile.mask %[[BOTH]] lengths [1: %arg1]
// CHECK-NEXT: return %[[TURNED]], %[[SHORTER]]
func.func @masked_already(%t: !t, %rows: i64, %columns: i64) -> (!t, !t) {
  %zero = arith.constant 0.0 : f32
  %both = tile.mask %t lengths [0: %rows, 1: %columns] fill %zero : !t
  %turned = tile.permute %both [1, 0] : !t -> !t
  %same = tile.mask %turned lengths [1: %rows] fill %zero : !t
  %shorter = tile.mask %both lengths [1: %rows] fill %zero : !t
  return %same, %shorter : !t, !t
}
