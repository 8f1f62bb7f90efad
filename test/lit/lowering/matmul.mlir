// RUN: tilec-opt %s --tilegpu-lower-to-threads | FileCheck %s

// A matmul of one 128x256 tile, scheduled by hand.

#acc = #tilegpu.layout<[warp 8*1, reg 2, lane 8*4], [reg 32, lane 4*1, reg 2]>
!a = !tilegpu.buffer<128x64xbf16, inner 1, row_bytes 128>
!b = !tilegpu.buffer<64x256xbf16, inner 1, row_bytes 128>
!piece = !tilegpu.buffer<16x64xbf16, inner 1, row_bytes 128>
!ring = !tilegpu.ring<!a, !b>
!pending = !tilegpu.pending<tensor<128x256xf32, #acc>>
!m = !tile.memory<2, bf16, unit_dim = 1, alignment = 16, whole_rows = true, mappable = true>

// CHECK: tilegpu.launch "matmul_0" {{.*}}cluster_size = 2{{.*}}threads = 384
// CHECK: module @device
// CHECK: llvm.func @matmul_0({{.*}}nvvm.grid_constant{{.*}}nvvm.minctasm = 1

// One arrival fills a stage, and 8 warps in each of 2 CTAs free it.
// CHECK-COUNT-4: mbarrier.init.shared.b64 [$0], 1;
// CHECK-COUNT-4: mbarrier.init.shared.b64 [$0], 16;
// CHECK: fence.mbarrier_init
// CHECK: griddepcontrol.wait

// CHECK: nvvm.setmaxregister increase 240
// CHECK: mbarrier.try_wait.parity
// CHECK: wgmma.fence
// A is K-major, and B is not.
// CHECK-COUNT-4: wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 {{[^;]*}}, 1, 1, 0, 1;
// CHECK: wgmma.commit_group
// CHECK: wgmma.wait_group.sync.aligned 0;
// CHECK: mbarrier.arrive.shared::cluster
// CHECK-COUNT-4: stmatrix.sync.aligned.m8n8.x4.shared.b16
// CHECK: fence.proxy.async
// CHECK: cp.async.bulk.tensor.2d.global.shared::cta

// CHECK: nvvm.setmaxregister decrease 24
// CHECK: mbarrier.arrive.expect_tx.shared.b64 _, [$0], 49152;
// CHECK: complete_tx::bytes [$0]
// This CTA's half of B's four slabs.
// CHECK-COUNT-2: complete_tx::bytes.multicast::cluster
// CHECK-NOT: multicast
// CHECK: barrier.cluster.wait
func.func @matmul(%a: !m, %b: !m, %c: !m, %n: i64) {
  %c0 = arith.constant 0 : i64
  %no = arith.constant false
  %aMap = tilegpu.tensor_map %a[%n, %n] order [1, 0] box [64, 128] swizzle 128 : !m
  %bMap = tilegpu.tensor_map %b[%n, %n] order [1, 0] box [64, 64] swizzle 128 : !m
  %cMap = tilegpu.tensor_map %c[%n, %n] order [1, 0] box [64, 16] swizzle 128 {for_stores} : !m
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, cluster = 2,
      roles = <warps = 8, producer_warps = 4, only_bulk = true, registers = 168, given_up = 144, gained = 72>>
      attributes {shared_bytes = 229440} {
  ^bb0(%cluster: i64, %clusters: i64, %rank: i64):
    %ring = tilegpu.ring #nvidia.tma stages 4 to 4 {barrier_offset = 229376, multicast, place = #tilegpu.place<>} : !ring
    tilegpu.roles producer {
      %x, %y = tilegpu.acquire %ring : !ring
      tilegpu.bulk_load %aMap[%c0, %rank], %x : !a
      tilegpu.bulk_load %bMap[%c0, %c0], %y {multicast} : !b
      tilegpu.publish %ring : !ring
    } consumer {
      %x, %y = tilegpu.await %ring : !ring
      %0 = tilegpu.mma_start -> !pending
      %1 = tilegpu.mma_async %x, %y, %0 if %no over 64 from 0 : !a, !b -> !pending
      %2 = tilegpu.mma_wait keep 0 %1 : !pending -> tensor<128x256xf32, #acc>
      tilegpu.release %ring : !ring
      %3 = tile.convert %2 : tensor<128x256xf32, #acc> -> tensor<128x256xbf16, #acc>
      tilegpu.bulk_store %3, %cMap[%c0, %rank] along [1, 0] through 2 of !piece {place = #tilegpu.place<offset = 196608>}
          : tensor<128x256xbf16, #acc>
    }
  }
  return
}
