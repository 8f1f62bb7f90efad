// RUN: tilec-opt %s --tile-drop-device-asserts | FileCheck %s

// CHECK: tile.assert {{.*}}"host"
// CHECK-NOT: tile.assert
func.func @asserts(%holds: i1, %n: i64) {
  tile.assert %holds, "host"
  tile.grid (%i in %n) {
    tile.assert %holds, "device"
  }
  return
}
