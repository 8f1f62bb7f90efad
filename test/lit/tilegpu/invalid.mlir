// RUN: tilec-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a buffer needs an inner axis, and rows of a multiple of 16 bytes}}
!buffer = !tilegpu.buffer<8x8xf32, inner 1, row_bytes 24>

// -----

func.func @unmappable(%x: !tile.memory<1, f32>, %n: i64) {
  // expected-error @+1 {{needs a mappable tensor}}
  %0 = tilegpu.tensor_map %x[%n] order [0] box [4] swizzle 0 : !tile.memory<1, f32>
  return
}

// -----

!m = !tile.memory<2, f32, unit_dim = 1, mappable = true>
func.func @order(%x: !m, %n: i64) {
  // expected-error @+1 {{must list every dimension once, the unit-stride one first}}
  %0 = tilegpu.tensor_map %x[%n, %n] order [0, 1] box [4, 4] swizzle 0 : !m
  return
}

// -----

!m = !tile.memory<2, f32, unit_dim = 1, mappable = true>
func.func @box(%x: !m, %n: i64) {
  // expected-error @+1 {{as wide as the swizzle}}
  %0 = tilegpu.tensor_map %x[%n, %n] order [1, 0] box [4, 4] swizzle 128 : !m
  return
}

// -----

func.func @arguments(%n: i64) {
  // expected-error @+1 {{needs a cluster index, a cluster count and a rank}}
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 1, registers = 255>> {
  ^bb0(%i: i64):
  }
  return
}

// -----

func.func @too_few_warps(%n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 1, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    // expected-error @+1 {{has a layout that does not spread its tile over 1 warps}}
    %0 = tile.iota : tensor<64xi32, #tilegpu.layout<[warp 2*1, lane 32*1]>>
  }
  return
}

// -----

!t = tensor<8x8xf32>
func.func @read_in_flight(%n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 1, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %0 = tilegpu.mma_start -> !tilegpu.pending<!t>
    // expected-error @+1 {{shares an accumulator in flight with another op}}
    %1:2 = tilegpu.mma_wait keep 0 %0, %0 : !tilegpu.pending<!t>, !tilegpu.pending<!t> -> !t, !t
  }
  return
}

// -----

!buffer = !tilegpu.buffer<8x8xf32, inner 1, row_bytes 32>
func.func @window(%buffer: !buffer) {
  // expected-error @+1 {{reaches outside its buffer}}
  %0 = tilegpu.read %buffer at [1, 0] : !buffer -> tensor<8x8xf32>
  return
}

// -----

!buffer = !tilegpu.buffer<8x8xf32, inner 1, row_bytes 32>
func.func @pick(%buffer: !buffer, %index: tensor<4xi32>) {
  // expected-error @+1 {{needs an index of the result's shape for each axis}}
  %0 = tilegpu.pick %buffer[%index : tensor<4xi32>] : !buffer -> tensor<4xf32>
  return
}

// -----

!piece = !tilegpu.buffer<8x16xf32, inner 1, row_bytes 32>
func.func @piece(%t: tensor<8x16xf32>, %map: !tilegpu.tensor_map, %n: i64) {
  // expected-error @+1 {{a piece that is a matrix of one slab}}
  tilegpu.bulk_store %t, %map[%n, %n] along [1, 0] through 1 of !piece : tensor<8x16xf32>
  return
}

// -----

!ring = !tilegpu.ring<!tilegpu.buffer<8xf32, inner 0, row_bytes 32>>
func.func @stages(%n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 1, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    // expected-error @+1 {{no fewer than its minimum}}
    %0 = tilegpu.ring #nvidia.tma stages 2 to 1 : !ring
  }
  return
}

// -----

!ring = !tilegpu.ring<!tilegpu.buffer<8xf32, inner 0, row_bytes 32>>
func.func @multicast(%n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 1, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    // expected-error @+1 {{can multicast only by bulk copies}}
    %0 = tilegpu.ring #tilegpu.threads stages 1 to 1 {multicast} : !ring
  }
  return
}

// -----

!buffer = !tilegpu.buffer<8xf32, inner 0, row_bytes 32>
func.func @fill(%buffer: !buffer, %map: !tilegpu.tensor_map, %n: i64) {
  // expected-error @+1 {{must fill an acquired stage of a ring that has its kind of copy}}
  tilegpu.bulk_load %map[%n], %buffer : !buffer
  return
}

// -----

!buffer = !tilegpu.buffer<8x8xf32, inner 1, row_bytes 32>
!pending = !tilegpu.pending<tensor<8x8xf32>>
func.func @contraction(%buffer: !buffer, %acc: !pending, %yes: i1) {
  // expected-error @+1 {{to contract within K}}
  %0 = tilegpu.mma_async %buffer, %buffer, %acc if %yes over 8 from 8 : !buffer, !buffer -> !pending
  return
}

// -----

func.func @start(%t: tensor<8x8xi32>) {
  // expected-error @+1 {{must keep its accumulator's type}}
  %0 = tilegpu.mma_start %t : tensor<8x8xi32> -> !tilegpu.pending<tensor<8x8xf32>>
  return
}

// -----

func.func @wait(%acc: !tilegpu.pending<tensor<8x8xf32>>) {
  // expected-error @+1 {{must give back each accumulator in its own type}}
  %0 = tilegpu.mma_wait keep 0 %acc : !tilegpu.pending<tensor<8x8xf32>> -> tensor<8x8xi32>
  return
}

// -----

!buffer = !tilegpu.buffer<64x64xf16, inner 1, row_bytes 128>
func.func @unpublished(%n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    // expected-error @+1 {{has a stage that is never published}}
    %ring = tilegpu.ring #nvidia.tma stages 1 to 1 : !tilegpu.ring<!buffer>
    %empty = tilegpu.acquire %ring : !tilegpu.ring<!buffer>
    %full = tilegpu.await %ring : !tilegpu.ring<!buffer>
    tilegpu.release %ring : !tilegpu.ring<!buffer>
  }
  return
}

// -----

!buffer = !tilegpu.buffer<64x64xf16, inner 1, row_bytes 128>
func.func @released_on_one_path(%n: i64, %c: i1) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %ring = tilegpu.ring #nvidia.tma stages 1 to 1 : !tilegpu.ring<!buffer>
    %empty = tilegpu.acquire %ring : !tilegpu.ring<!buffer>
    tilegpu.publish %ring : !tilegpu.ring<!buffer>
    // expected-error @+1 {{takes a stage that is never released}}
    %full = tilegpu.await %ring : !tilegpu.ring<!buffer>
    scf.if %c {
      tilegpu.release %ring : !tilegpu.ring<!buffer>
    }
  }
  return
}

// -----

!buffer = !tilegpu.buffer<64x64xf16, inner 1, row_bytes 128>
func.func @read_after_release(%n: i64) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %ring = tilegpu.ring #nvidia.tma stages 1 to 1 : !tilegpu.ring<!buffer>
    %empty = tilegpu.acquire %ring : !tilegpu.ring<!buffer>
    tilegpu.publish %ring : !tilegpu.ring<!buffer>
    %full = tilegpu.await %ring : !tilegpu.ring<!buffer>
    tilegpu.release %ring : !tilegpu.ring<!buffer>
    // expected-error @+1 {{uses a stage that has been released}}
    %0 = tilegpu.read %full : !buffer -> tensor<64x64xf16>
  }
  return
}

// -----

!buffer = !tilegpu.buffer<64x64xf16, inner 1, row_bytes 128>
func.func @filled_after_publish(%n: i64, %map: !tilegpu.tensor_map) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %ring = tilegpu.ring #nvidia.tma stages 1 to 1 : !tilegpu.ring<!buffer>
    %empty = tilegpu.acquire %ring : !tilegpu.ring<!buffer>
    tilegpu.publish %ring : !tilegpu.ring<!buffer>
    // expected-error @+1 {{fills a stage that has been published}}
    tilegpu.bulk_load %map[%n, %n], %empty : !buffer
    %full = tilegpu.await %ring : !tilegpu.ring<!buffer>
    tilegpu.release %ring : !tilegpu.ring<!buffer>
  }
  return
}

// -----

!buffer = !tilegpu.buffer<64x64xf16, inner 1, row_bytes 128>
func.func @overwritten_in_flight(%n: i64, %c: i1, %t: tensor<64x64xf16>) {
  tilegpu.program on %n with <gpu = #nvidia.chip<"sm_90a">, roles = <warps = 4, registers = 255>> {
  ^bb0(%i: i64, %count: i64, %rank: i64):
    %a = tilegpu.alloc : !buffer
    %0 = tilegpu.mma_start -> !tilegpu.pending<tensor<64x64xf32>>
    %1 = tilegpu.mma_async %a, %a, %0 if %c over 64 from 0 : !buffer, !buffer -> !tilegpu.pending<tensor<64x64xf32>>
    // expected-error @+1 {{overwrites a buffer under an MMA in flight}}
    tilegpu.write %t, %a : tensor<64x64xf16> -> !buffer
  }
  return
}
