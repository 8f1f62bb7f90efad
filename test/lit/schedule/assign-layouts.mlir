// RUN: tilec-opt %s --split-input-file --tile-record-index-facts --tilegpu-assign-layouts --tilegpu-merge-reductions --tilegpu-fit-memory | FileCheck %s

!m = !tile.memory<2, f32, unit_dim = 1, alignment = 16>
!t = tensor<16x128xf32>

// A reduction's result is already where the broadcast needs it. Eight lanes to a row need the fewest shuffles.
// CHECK: #[[TILE:.*]] = #tilegpu.layout<[warp 4*1, lane 4*8], [reg 4, lane 8*1, reg 4]>
// CHECK: #[[ROWS:.*]] = #tilegpu.layout<[warp 4*1, lane 4*8]>
// CHECK-LABEL: @centre
// CHECK-NOT: tilegpu.write
// CHECK: tile.broadcast {{.*}} : tensor<16xf32, #[[ROWS]]> -> tensor<16x128xf32, #[[TILE]]>
// CHECK-NOT: tilegpu.write
func.func @centre(%x: !m, %n: i64, %zero: f32) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %c0 = arith.constant 0 : i64
    %t = tile.load %x[%i along 0 in %n, %c0 along 1 in %n] : !m -> !t
    %sum = tile.reduce %t along 1 from %zero : (!t), (f32) -> tensor<16xf32> {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tile.yield %c : f32
    }
    %wide = tile.broadcast %sum to [0] : tensor<16xf32> -> !t
    %y = arith.subf %t, %wide : !t
    tile.store %y, %x[%i along 0 in %n, %c0 along 1 in %n] : !t -> !m
  }
  return
}

// -----

!m = !tile.memory<2, f32, unit_dim = 1, alignment = 16>
!t = tensor<128x128xf32>

// Both sides of a transposing copy are coalesced, with one conversion between.
// CHECK-LABEL: @transpose
// CHECK: tile.load
// CHECK: tilegpu.write
// CHECK-NEXT: tilegpu.read
// CHECK-NOT: tilegpu.write
// CHECK: tile.store
func.func @transpose(%x: !m, %n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %c0 = arith.constant 0 : i64
    %t = tile.load %x[%i along 0 in %n, %c0 along 1 in %n] : !m -> !t
    tile.store %t, %x[%i along 1 in %n, %c0 along 0 in %n] : !t -> !m
  }
  return
}

// -----

!m = !tile.memory<2, i32, unit_dim = 1, alignment = 16>
!t = tensor<64x64xi32>

// A cheap value is made once for each layout, not converted.
// CHECK-LABEL: @recompute
// CHECK-COUNT-2: tile.iota
// CHECK-NOT: tilegpu.write
func.func @recompute(%x: !m, %n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %c0 = arith.constant 0 : i64
    %iota = tile.iota : tensor<64xi32>
    %rows = tile.broadcast %iota to [0] : tensor<64xi32> -> !t
    %columns = tile.broadcast %iota to [1] : tensor<64xi32> -> !t
    %t = arith.subi %rows, %columns : !t
    tile.store %t, %x[%i along 0 in %n, %c0 along 1 in %n] : !t -> !m
  }
  return
}

// -----

!m = !tile.memory<2, i32, unit_dim = 1, alignment = 16>

// CHECK-LABEL: @reshapes
// CHECK: tile.reshape {{.*}} -> tensor<16x64xi32
// CHECK-NOT: tile.reshape
// CHECK: tilegpu.pick {{.*}} -> tensor<7x3xi32
func.func @reshapes(%x: !m, %n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 1, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %c0 = arith.constant 0 : i64
    %t = tile.load %x[%i along 0 in %n, %c0 along 1 in %n] : !m -> tensor<8x128xi32>
    %free = tile.reshape %t : tensor<8x128xi32> -> tensor<16x64xi32>
    tile.store %free, %x[%i along 0 in %n, %c0 along 1 in %n] : tensor<16x64xi32> -> !m
    %u = tile.load %x[%i along 0 in %n, %c0 along 1 in %n] : !m -> tensor<3x7xi32>
    %costly = tile.reshape %u : tensor<3x7xi32> -> tensor<7x3xi32>
    tile.store %costly, %x[%i along 0 in %n, %c0 along 1 in %n] : tensor<7x3xi32> -> !m
  }
  return
}

// -----

!m = !tile.memory<2, f32, unit_dim = 1, alignment = 16>
!t = tensor<4x64xf32>

// Cuts that cross lanes go through shared memory, and slices share a buffer.
// CHECK-LABEL: @costly_cuts
// CHECK: tilegpu.write %{{.*}}, %[[SOURCE:.*]] :
// CHECK: tilegpu.read %[[SOURCE]] at [0, 3]
// CHECK-NOT: tilegpu.write
// CHECK: tilegpu.pick %[[SOURCE]]
// CHECK: tilegpu.write %{{.*}}, %[[ALL:.*]] at [0, 0]
// CHECK: tilegpu.write %{{.*}}, %[[ALL]] at [0, 61]
// CHECK: tilegpu.read %[[ALL]]
func.func @costly_cuts(%x: !m, %n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 1, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %c0 = arith.constant 0 : i64
    %t = tile.load %x[%i along 0 in %n, %c0 along 1 in %n] : !m -> !t
    %part = tile.slice %t along 1 from 3 step 1 : !t -> tensor<4x61xf32>
    %flipped = tile.slice %t along 1 from 63 step -1 : !t -> !t
    %all = tile.concat %part, %flipped along 1 : tensor<4x61xf32>, !t -> tensor<4x125xf32>
    tile.store %all, %x[%i along 0 in %n, %c0 along 1 in %n] : tensor<4x125xf32> -> !m
  }
  return
}
