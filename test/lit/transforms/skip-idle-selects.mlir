// RUN: tilec-opt %s --tile-skip-idle-selects --canonicalize --cse | FileCheck %s

!row = tensor<64xi64>
!index = tensor<64x64xi64>
!scores = tensor<64x64xf32>

// The first row must reach the last column, and neither range may wrap.
// CHECK-LABEL: @causal
// CHECK-DAG: %[[LAST_ROW:.*]] = arith.addi %arg1, %c63
// CHECK-DAG: %[[LAST_COLUMN:.*]] = arith.addi %arg2, %c63
// CHECK-DAG: arith.cmpi sge, %arg1, %[[LAST_COLUMN]]
// CHECK-DAG: arith.cmpi sle, %arg1, %[[LAST_ROW]]
// CHECK-DAG: arith.cmpi sle, %arg2, %[[LAST_COLUMN]]
// CHECK: scf.if
// CHECK-NEXT: scf.yield %arg0
// CHECK-NEXT: } else {
// CHECK-NEXT: arith.select
func.func @causal(%s: !scores, %m: i64, %n: i64) -> !scores {
  %fill = arith.constant dense<0.0> : !scores
  %iota = tile.iota : !row
  %down = tile.broadcast %iota to [0] : !row -> !index
  %across = tile.broadcast %iota to [1] : !row -> !index
  %ms = tile.broadcast %m to [] : i64 -> !index
  %ns = tile.broadcast %n to [] : i64 -> !index
  %rows = arith.addi %ms, %down : !index
  %columns = arith.addi %ns, %across : !index
  %seen = arith.cmpi sge, %rows, %columns : !index
  %masked = arith.select %seen, %s, %fill : tensor<64x64xi1>, !scores
  return %masked : !scores
}

// CHECK-LABEL: @loaded_positions
// CHECK-NOT: scf.if
func.func @loaded_positions(%s: !scores, %rows: !index, %columns: !index) -> !scores {
  %fill = arith.constant dense<0.0> : !scores
  %seen = arith.cmpi sge, %rows, %columns : !index
  %masked = arith.select %seen, %s, %fill : tensor<64x64xi1>, !scores
  return %masked : !scores
}
