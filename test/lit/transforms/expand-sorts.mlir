// RUN: tilec-opt %s --tile-expand-sorts | FileCheck %s --implicit-check-not tile.sort

// 100 positions take 7 merges, with one step for each gap. A key and its origin travel as one word, and the sources
// move only once, at the end.
// CHECK-LABEL: @sort
// CHECK: %[[MERGES:.*]] = arith.constant 7 : i32
// CHECK: scf.for {{.*}} to %[[MERGES]]
// CHECK-COUNT-7: tile.gather {{.*}} -> tensor<128xi64>
// CHECK: tile.gather %arg0{{.*}} -> tensor<100xf16>
// CHECK: tile.gather %arg1{{.*}} -> tensor<100xi64>
func.func @sort(%keys: tensor<100xf16>, %values: tensor<100xi64>, %n: i64) -> tensor<100xi64> {
  %k, %v = tile.sort %keys, %values along 0 length %n
      : tensor<100xf16>, tensor<100xi64> -> tensor<100xf16>, tensor<100xi64>
  return %v : tensor<100xi64>
}
