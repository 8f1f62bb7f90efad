// RUN: tilec-opt %s --split-input-file --tilegpu-fit-memory --tilegpu-allocate-shared --verify-diagnostics | FileCheck %s

!buffer = !tilegpu.buffer<64x64xf32, inner 1, row_bytes 128>
!tile = tensor<64x64xf32>

// The third buffer reuses the first's bytes. The ring gets the 12 stages of
// 16 KB that still fit.
// CHECK-LABEL: @lives
// CHECK: shared_bytes = 229568
// CHECK: tilegpu.ring #nvidia.tma stages 2 to 12 {barrier_offset = 229376 : i64, place = #tilegpu.place<offset = 32768>
// CHECK: tilegpu.alloc {place = #tilegpu.place<>
// CHECK: tilegpu.alloc {place = #tilegpu.place<offset = 16384>
// CHECK: tilegpu.alloc {place = #tilegpu.place<>
func.func @lives(%n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, producer_warps = 1, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %ring = tilegpu.ring #nvidia.tma stages 2 to 20 : !tilegpu.ring<!buffer>
    %a = tilegpu.alloc : !buffer
    %b = tilegpu.alloc : !buffer
    %0 = tilegpu.read %a : !buffer -> !tile
    %c = tilegpu.alloc : !buffer
    %1 = tilegpu.read %b : !buffer -> !tile
  }
  return
}

// -----

!buffer = !tilegpu.buffer<512x512xf16, inner 1, row_bytes 128>
!acc = tensor<512x512xf32>
#layout = #tilegpu.layout<[reg 8, warp 4*1, reg 2, lane 8*4], [reg 64, lane 4*1, reg 2]>

// CHECK-LABEL: @spill
// CHECK: %[[SPILL:.*]] = tile.scratch
// CHECK: tilegpu.program on %{{.*}} spill %[[SPILL]]
// CHECK: tilegpu.alloc {place = #tilegpu.place<spilled = true>}
// CHECK: tilegpu.mma {{.*}}by = #nvidia.mma_sync
func.func @spill(%n: i64, %acc: !acc) {
  // expected-warning @+1 {{need more shared memory than an SM has, so 524288 bytes spill to global memory}}
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %a = tilegpu.alloc : !buffer
    %0 = tilegpu.mma %a, %a, %acc over 512 from 0 <by = #nvidia.wgmma, layout = #layout> : !buffer, !buffer -> !acc
  }
  return
}
