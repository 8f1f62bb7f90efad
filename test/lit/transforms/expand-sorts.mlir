// RUN: tilec-opt %s --tile-expand-sorts | FileCheck %s

// 100 positions take 7 merges. Each step fetches the partner's key and origin,
// and the sources move only once, at the end.
// CHECK: %[[MERGES:.*]] = arith.constant 7 : i64
// CHECK: scf.for {{.*}} to %[[MERGES]]
// CHECK: scf.for
// CHECK-COUNT-2: tile.gather {{.*}} -> tensor<100xi32>
// CHECK: tile.gather %arg0{{.*}} -> tensor<100xf16>
// CHECK: tile.gather %arg1{{.*}} -> tensor<100xi64>
// CHECK-NOT: tile.sort
func.func @sort(%keys: tensor<100xf16>, %values: tensor<100xi64>, %n: i64) -> tensor<100xi64> {
  %k, %v = tile.sort %keys, %values along 0 length %n
      : tensor<100xf16>, tensor<100xi64> -> tensor<100xf16>, tensor<100xi64>
  return %v : tensor<100xi64>
}
