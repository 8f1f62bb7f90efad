// RUN: tilec-opt %s --tilegpu-insert-barriers | FileCheck %s --implicit-check-not tilegpu.barrier \
// RUN:   --implicit-check-not proxy_fence

#layout = #tilegpu.layout<[warp 4*1, reg 2, lane 8*4], [reg 8, lane 4*1, reg 2]>
!buffer = !tilegpu.buffer<64x64xf16, inner 1, row_bytes 128>
!tile = tensor<64x64xf16, #layout>
!pending = !tilegpu.pending<tensor<64x64xf32, #layout>>
!m = !tile.memory<2, f16>

// The next iteration's write must wait for this one's read.
// CHECK-LABEL: @conversion_in_a_loop
// CHECK: tilegpu.barrier
// CHECK-NEXT: tilegpu.write
// CHECK-NEXT: tilegpu.barrier
// CHECK-NEXT: tilegpu.read
func.func @conversion_in_a_loop(%n: i64, %t: !tile) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    scf.for %k = %i to %n step %count : i64 {
      %a = tilegpu.alloc {place = #tilegpu.place<>} : !buffer
      tilegpu.write %t, %a : !tile -> !buffer
      %0 = tilegpu.read %a : !buffer -> !tile
    }
  }
  return
}

// CHECK-LABEL: @operand_written_before_a_loop
// CHECK: tilegpu.write
// CHECK-NEXT: tilegpu.proxy_fence
// CHECK-NEXT: tilegpu.barrier
// CHECK-NEXT: scf.for
func.func @operand_written_before_a_loop(%n: i64, %t: !tile, %yes: i1) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %a = tilegpu.alloc {place = #tilegpu.place<>} : !buffer
    tilegpu.write %t, %a : !tile -> !buffer
    scf.for %k = %i to %n step %count : i64 {
      %0 = tilegpu.mma_start -> !pending
      %1 = tilegpu.mma_async %a, %a, %0 if %yes over 64 from 0 : !buffer, !buffer -> !pending
      %2 = tilegpu.mma_wait keep 0 %1 : !pending -> tensor<64x64xf32, #layout>
    }
  }
  return
}

// CHECK-LABEL: @reads_share_a_late_fence
// CHECK: tilegpu.read
// CHECK-NEXT: tilegpu.await
// CHECK-NEXT: tilegpu.read
// CHECK-NEXT: tilegpu.proxy_fence
// CHECK-NEXT: tilegpu.release
// CHECK-NEXT: tilegpu.release
func.func @reads_share_a_late_fence(%n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %first = tilegpu.ring #nvidia.tma stages 1 to 1 : !tilegpu.ring<!buffer>
    %second = tilegpu.ring #nvidia.tma stages 1 to 1 : !tilegpu.ring<!buffer>
    %empty_first = tilegpu.acquire %first : !tilegpu.ring<!buffer>
    tilegpu.publish %first : !tilegpu.ring<!buffer>
    %empty_second = tilegpu.acquire %second : !tilegpu.ring<!buffer>
    tilegpu.publish %second : !tilegpu.ring<!buffer>
    %a = tilegpu.await %first : !tilegpu.ring<!buffer>
    %0 = tilegpu.read %a : !buffer -> !tile
    %b = tilegpu.await %second : !tilegpu.ring<!buffer>
    %1 = tilegpu.read %b : !buffer -> !tile
    tilegpu.release %first : !tilegpu.ring<!buffer>
    tilegpu.release %second : !tilegpu.ring<!buffer>
  }
  return
}

// CHECK-LABEL: @ordinary_read_before_a_refill
// CHECK: tilegpu.read
// CHECK-NEXT: tilegpu.proxy_fence
func.func @ordinary_read_before_a_refill(%n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %ring = tilegpu.ring #nvidia.tma stages 1 to 1 : !tilegpu.ring<!buffer>
    %empty_ring = tilegpu.acquire %ring : !tilegpu.ring<!buffer>
    tilegpu.publish %ring : !tilegpu.ring<!buffer>
    %a = tilegpu.await %ring : !tilegpu.ring<!buffer>
    %0 = tilegpu.read %a : !buffer -> !tile
    tilegpu.release %ring : !tilegpu.ring<!buffer>
  }
  return
}

// An update in place needs none, but a read at another offset does. Different
// work items are not ordered.
// CHECK-LABEL: @program_order
// CHECK: tile.load
// CHECK-NEXT: tile.store
// CHECK-NEXT: tilegpu.barrier
// CHECK-NEXT: tile.load
func.func @program_order(%x: !m, %n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    scf.for %k = %i to %n step %count : i64 {
      %t = tile.load %x[%k along 0 in %n, %i along 1 in %n] : !m -> !tile
      tile.store %t, %x[%k along 0 in %n, %i along 1 in %n] : !tile -> !m
      %u = tile.load %x[%k along 0 in %n, %rank along 1 in %n] : !m -> !tile
    } {tilegpu.plan = #tilegpu.loop_plan<items = true>}
  }
  return
}

// CHECK-LABEL: @order_covers_the_item
// CHECK: tilegpu.barrier
// CHECK-NEXT: tile.atomic
// CHECK-NEXT: tilegpu.barrier
func.func @order_covers_the_item(%x: !tile.memory<1, i32>, %n: i64, %v: i32) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    scf.for %k = %i to %n step %count : i64 {
      %old = tile.atomic add acq_rel %v, %x[%k in %n] : i32 -> !tile.memory<1, i32>
    } {tilegpu.plan = #tilegpu.loop_plan<items = true>}
  }
  return
}
