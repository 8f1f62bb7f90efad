// RUN: tilec-opt %s --tile-fuse-accumulators | FileCheck %s

!a = tensor<8x8xf16>
!c = tensor<8x8xf32>

// CHECK-LABEL: @later_addend
// CHECK: %[[SUM:.*]] = arith.negf
// CHECK-NEXT: %[[DOT:.*]] = tile.dot %arg0, %arg0, %[[SUM]]
// CHECK-NEXT: return %[[DOT]]
func.func @later_addend(%a: !a, %c: !c) -> !c {
  %zero = arith.constant dense<0.0> : !c
  %dot = tile.dot %a, %a, %zero : !a, !a -> !c
  %x = arith.negf %c : !c
  %sum = arith.addf %dot, %x : !c
  return %sum : !c
}

// CHECK-LABEL: @product_is_read_elsewhere
// CHECK: arith.addf
func.func @product_is_read_elsewhere(%a: !a, %c: !c) -> (!c, !c) {
  %zero = arith.constant dense<0.0> : !c
  %dot = tile.dot %a, %a, %zero : !a, !a -> !c
  %sum = arith.addf %c, %dot : !c
  return %sum, %dot : !c, !c
}

// CHECK-LABEL: @already_accumulates
// CHECK: arith.addf
func.func @already_accumulates(%a: !a, %c: !c) -> !c {
  %dot = tile.dot %a, %a, %c : !a, !a -> !c
  %sum = arith.addf %c, %dot : !c
  return %sum : !c
}

// CHECK-LABEL: @subtracts_in_a_loop
// CHECK: %[[START:.*]] = arith.subf %{{.*}}, %arg1
// CHECK: %[[END:.*]] = scf.for {{.*}}(%[[SUM:.*]] = %[[START]])
// CHECK-NEXT: %[[DOT:.*]] = tile.dot %arg0, %arg0, %[[SUM]]
// CHECK-NEXT: scf.yield %[[DOT]]
// CHECK: %[[RESULT:.*]] = arith.subf %{{.*}}, %[[END]]
// CHECK-NEXT: return %[[RESULT]]
func.func @subtracts_in_a_loop(%a: !a, %c: !c, %n: index) -> !c {
  %zero = arith.constant dense<0.0> : !c
  %end = scf.for %i = %n to %n step %n iter_args(%sum = %c) -> !c {
    %dot = tile.dot %a, %a, %zero : !a, !a -> !c
    %next = arith.subf %sum, %dot : !c
    scf.yield %next : !c
  }
  return %end : !c
}

// CHECK-LABEL: @difference_is_read_in_the_loop
// CHECK-NOT: arith.subf
// CHECK: tile.dot
// CHECK-NEXT: arith.subf
func.func @difference_is_read_in_the_loop(%a: !a, %c: !c, %n: index) -> !c {
  %zero = arith.constant dense<0.0> : !c
  %end:2 = scf.for %i = %n to %n step %n iter_args(%sum = %c, %copy = %c) -> (!c, !c) {
    %dot = tile.dot %a, %a, %zero : !a, !a -> !c
    %next = arith.subf %sum, %dot : !c
    scf.yield %next, %next : !c, !c
  }
  return %end#1 : !c
}

// CHECK-LABEL: @sum_of_products
// CHECK: %[[FIRST:.*]] = tile.dot %arg0, %arg0, %arg2
// CHECK-NEXT: %[[SECOND:.*]] = tile.dot %arg1, %arg1, %[[FIRST]]
// CHECK-NEXT: return %[[SECOND]]
func.func @sum_of_products(%a: !a, %b: !a, %c: !c) -> !c {
  %zero = arith.constant dense<0.0> : !c
  %first = tile.dot %a, %a, %zero : !a, !a -> !c
  %second = tile.dot %b, %b, %zero : !a, !a -> !c
  %both = arith.addf %first, %second : !c
  %sum = arith.addf %c, %both : !c
  return %sum : !c
}

// CHECK-LABEL: @transposed_product
// CHECK: %[[LEFT:.*]] = tile.permute %arg1
// CHECK: %[[RIGHT:.*]] = tile.permute %arg0
// CHECK: %[[DOT:.*]] = tile.dot %[[LEFT]], %[[RIGHT]], %arg2
// CHECK-NEXT: return %[[DOT]]
func.func @transposed_product(%a: !a, %b: !a, %c: !c) -> !c {
  %zero = arith.constant dense<0.0> : !c
  %dot = tile.dot %a, %b, %zero : !a, !a -> !c
  %turned = tile.permute %dot [1, 0] : !c -> !c
  %sum = arith.addf %c, %turned : !c
  return %sum : !c
}

// CHECK-LABEL: @bias_in_a_loop
// CHECK: %[[DOT:.*]] = tile.dot
// CHECK: arith.addf %{{.*}}, %[[DOT]]
func.func @bias_in_a_loop(%a: tensor<8x8xf32>, %bias: tensor<8xf32>, %n: i64) -> tensor<8x8xf32> {
  %zero = arith.constant dense<0.0> : tensor<8x8xf32>
  %one = arith.constant 1 : i64
  %last = scf.for %i = %one to %n step %one iter_args(%x = %a) -> tensor<8x8xf32> : i64 {
    %product = tile.dot %x, %a, %zero : tensor<8x8xf32>, tensor<8x8xf32> -> tensor<8x8xf32>
    %rows = tile.broadcast %bias to [1] : tensor<8xf32> -> tensor<8x8xf32>
    %sum = arith.addf %rows, %product : tensor<8x8xf32>
    scf.yield %sum : tensor<8x8xf32>
  }
  return %last : tensor<8x8xf32>
}
