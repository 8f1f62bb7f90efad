// RUN: tilec-opt %s --split-input-file --verify-diagnostics

func.func @too_many_indices(%x: !tile.memory<1, f32>, %n: i64) {
  // expected-error @below {{needs one index for each dimension}}
  %0 = tile.load %x[%n in %n, %n in %n] : !tile.memory<1, f32> -> f32
  return
}

// -----

func.func @other_element_type(%x: !tile.memory<1, f32>, %n: i64) {
  // expected-error @below {{moves elements of another type}}
  %0 = tile.load %x[%n in %n] : !tile.memory<1, f32> -> f16
  return
}

// -----

func.func @axis_outside_tile(%x: !tile.memory<1, f32>, %n: i64) {
  // expected-error @below {{needs a distinct axis and a positive step}}
  %0 = tile.load %x[%n along 1 in %n] : !tile.memory<1, f32> -> tensor<4xf32>
  return
}

// -----

func.func @zero_step(%x: !tile.memory<1, f32>, %n: i64) {
  // expected-error @below {{needs a distinct axis and a positive step}}
  %0 = tile.load %x[%n along 0 step 0 in %n] : !tile.memory<1, f32> -> tensor<4xf32>
  return
}

// -----

func.func @shared_axis(%x: !tile.memory<2, f32>, %n: i64) {
  // expected-error @below {{needs a distinct axis and a positive step}}
  %0 = tile.load %x[%n along 0 in %n, %n along 0 in %n] : !tile.memory<2, f32> -> tensor<4xf32>
  return
}

// -----

func.func @index_shape(%x: !tile.memory<1, f32>, %n: i64, %i: tensor<2xi64>) {
  // expected-error @below {{needs index tiles of the tile's shape}}
  %0 = tile.load %x[%i : tensor<2xi64> in %n] : !tile.memory<1, f32> -> tensor<4xf32>
  return
}

// -----

func.func @mask_shape(%x: !tile.memory<1, f32>, %n: i64, %m: i1) {
  // expected-error @below {{needs a mask of the tile's shape}}
  %0 = tile.load %x[%n in %n] mask %m : i1 : !tile.memory<1, f32> -> tensor<4xf32>
  return
}

// -----

func.func @two_lengths_on_an_axis(%x: !tile.memory<1, f32>, %n: i64) {
  // expected-error @below {{needs a distinct axis of the tile for each length}}
  %0 = tile.load %x[%n in %n] lengths [0: %n, 0: %n] : !tile.memory<1, f32> -> tensor<4xf32>
  return
}

// -----

func.func @other_type(%x: !tile.memory<1, f32>, %n: i64) {
  // expected-error @below {{needs 'other' to have the result's type}}
  %0 = tile.load %x[%n in %n] other %n : i64 : !tile.memory<1, f32> -> f32
  return
}

// -----

func.func @other_and_zeros(%x: !tile.memory<1, f32>, %n: i64, %v: f32) {
  // expected-error @below {{cannot both pad with zeros and have 'other'}}
  %0 = tile.load %x[%n in %n] other %v : f32 {zero_padded} : !tile.memory<1, f32> -> f32
  return
}

// -----

func.func @cas_without_expected(%x: !tile.memory<1, f32>, %n: i64, %v: f32) {
  // expected-error @below {{takes 'expected' for 'cas', and for nothing else}}
  %0 = tile.atomic cas relaxed %v, %x[%n in %n] : f32 -> !tile.memory<1, f32>
  return
}

// -----

func.func @expected_type(%x: !tile.memory<1, f32>, %n: i64, %v: f32) {
  // expected-error @below {{needs 'expected' to have the result's type}}
  %0 = tile.atomic cas relaxed %v, %x[%n in %n] expected %n : i64 : f32 -> !tile.memory<1, f32>
  return
}

// -----

func.func @scratch_extents(%n: i64) {
  // expected-error @below {{needs one extent for each dimension}}
  %0 = tile.scratch [%n, %n] : !tile.memory<1, f32>
  return
}

// -----

func.func @grid_without_counts() {
  // expected-error @below {{needs at least one count}}
  tile.grid () {
  ^bb0:
  }
  return
}

// -----

func.func @op_after_inner_grid(%n: i64) {
  tile.grid (%i in %n) {
  // expected-error @below {{must be the last op of the grid around it}}
    tile.grid (%j in %n) {
    }
    %0 = tile.length %i to %n capacity 4
  }
  return
}

// -----

func.func @print_text(%n: i64) {
  // expected-error @below {{needs text around each value}}
  tile.print [""] %n : i64 {is_unsigned = array<i1: false>}
  return
}

// -----

func.func @iota_rank() {
  // expected-error @below {{must have rank 1}}
  %0 = tile.iota : tensor<2x2xi64>
  return
}

// -----

func.func @broadcast_without_axis(%a: tensor<4xf32>) {
  // expected-error @below {{needs an axis for each of the source's}}
  %0 = tile.broadcast %a to [] : tensor<4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @broadcast_that_permutes(%a: tensor<4x4xf32>) {
  // expected-error @below {{needs rising axes}}
  %0 = tile.broadcast %a to [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @broadcast_that_resizes(%a: tensor<4xf32>) {
  // expected-error @below {{needs rising axes that keep their size}}
  %0 = tile.broadcast %a to [0] : tensor<4xf32> -> tensor<8xf32>
  return
}

// -----

func.func @permute_repeats(%a: tensor<4x4xf32>) {
  // expected-error @below {{must give the source with its axes permuted}}
  %0 = tile.permute %a [0, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @reshape_count(%a: tensor<4x4xf32>) {
  // expected-error @below {{must keep the count and type}}
  %0 = tile.reshape %a : tensor<4x4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @slice_other_axis(%a: tensor<4x4xf32>) {
  // expected-error @below {{may change only the size of its axis}}
  %0 = tile.slice %a along 0 from 0 step 1 : tensor<4x4xf32> -> tensor<4x2xf32>
  return
}

// -----

func.func @slice_outside(%a: tensor<4xf32>) {
  // expected-error @below {{reaches outside the source}}
  %0 = tile.slice %a along 0 from 1 step -1 : tensor<4xf32> -> tensor<3xf32>
  return
}

// -----

func.func @concat_other_axis(%a: tensor<4x4xf32>) {
  // expected-error @below {{may change only the size of its axis}}
  %0 = tile.concat %a, %a along 0 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<8x8xf32>
  return
}

// -----

func.func @concat_length(%a: tensor<4xf32>) {
  // expected-error @below {{must be as long as its sources together}}
  %0 = tile.concat %a, %a along 0 : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @gather_index(%a: tensor<4xf32>, %i: tensor<2xi64>) {
  // expected-error @below {{needs an index of the result's shape}}
  %0 = tile.gather %a[%i] along 0 : tensor<4xf32>, tensor<2xi64> -> tensor<4xf32>
  return
}

// -----

func.func @mask_axis(%a: tensor<4xf32>, %n: i64, %z: f32) {
  // expected-error @below {{needs a distinct axis of the tile for each length}}
  %0 = tile.mask %a lengths [1: %n] fill %z : tensor<4xf32>
  return
}

// -----

func.func @convert_integers(%n: i64) {
  // expected-error @below {{needs a float on one side, and no i1}}
  %0 = tile.convert %n : i64 -> i32
  return
}

// -----

func.func @convert_bool(%b: i1) {
  // expected-error @below {{needs a float on one side, and no i1}}
  %0 = tile.convert %b : i1 -> f32
  return
}

// -----

func.func @dot_shapes(%a: tensor<4x4xf32>, %b: tensor<2x4xf32>) {
  // expected-error @below {{needs the shapes MxK, KxN and MxN}}
  %0 = tile.dot %a, %b, %a : tensor<4x4xf32>, tensor<2x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @dot_types(%a: tensor<4x4xf32>, %b: tensor<4x4xf16>) {
  // expected-error @below {{needs operands of one type}}
  %0 = tile.dot %a, %b, %a : tensor<4x4xf32>, tensor<4x4xf16> -> tensor<4x4xf32>
  return
}

// -----

func.func @sort_axis(%a: tensor<4xf32>) {
  // expected-error @below {{needs sources of one shape that has the axis}}
  %0 = tile.sort %a along 1 : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @sort_result(%a: tensor<4xf32>) {
  // expected-error @below {{needs a result to match each source}}
  %0 = tile.sort %a along 0 : tensor<4xf32> -> tensor<4xf16>
  return
}

// -----

func.func @reduce_identity(%a: tensor<4xf32>, %n: i64) {
  // expected-error @below {{needs an identity of each source's element type}}
  %0 = tile.reduce %a along 0 from %n : (tensor<4xf32>), (i64) -> f32 {
  ^bb0(%p: f32, %q: f32):
    tile.yield %p : f32
  }
  return
}

// -----

func.func @combiner_arguments(%a: tensor<4xf32>) {
  // expected-error @below {{needs a combiner that takes two of each element}}
  %0 = tile.scan %a along 0 : tensor<4xf32> -> tensor<4xf32> {
  ^bb0(%p: f32):
    tile.yield %p : f32
  }
  return
}

// -----

func.func @all_ranks_of_a_local_tensor(%x: !tile.memory<1, i32>, %n: i64) {
  // expected-error @below {{needs one copy of a 'tile.peers'}}
  %0 = tile.load %x[%n in %n] {all_ranks} : !tile.memory<1, i32> -> i32
  return
}

// -----

func.func @all_ranks_of_a_span(%x: !tile.memory<1, i32> {tile.peers}, %n: i64) {
  // expected-error @below {{needs one copy of a 'tile.peers'}}
  %0 = tile.load %x[%n along 0 in %n] {all_ranks} : !tile.memory<1, i32> -> tensor<2xi32>
  return
}

// -----

func.func @all_ranks_of_an_index_tile(%x: !tile.memory<1, i32> {tile.peers}, %n: i64, %i: tensor<2xi64>) {
  // expected-error @below {{needs one copy of a 'tile.peers'}}
  %0 = tile.load %x[%i : tensor<2xi64> in %n] {all_ranks} : !tile.memory<1, i32> -> tensor<2xi32>
  return
}

// -----

func.func @aliased_with_one_address(%x: !tile.memory<1, i32> {tile.peers}, %n: i64, %v: i32) {
  // expected-error @below {{has no other address to alias}}
  tile.store %v, %x[%n in %n] {aliased_after} : i32 -> !tile.memory<1, i32>
  return
}

// -----

func.func @combiner_of_one_copy(%x: !tile.memory<1, i32> {tile.peers}, %n: i64) {
  // expected-error @below {{has no copies to combine}}
  %0 = tile.load %x[%n in %n] {combiner = 1 : i32} : !tile.memory<1, i32> -> i32
  return
}

// -----

func.func @combiner_that_exchanges(%x: !tile.memory<1, i32> {tile.peers}, %n: i64) {
  // expected-error @below {{cannot combine copies by an exchange}}
  %0 = tile.load %x[%n in %n] {all_ranks, combiner = 8 : i32} : !tile.memory<1, i32> -> i32
  return
}

// -----

func.func @exchange_with_all_ranks(%x: !tile.memory<1, i32> {tile.peers}, %n: i64, %v: i32) {
  // expected-error @below {{cannot exchange with 'all_ranks'}}
  %0 = tile.atomic xchg relaxed %v, %x[%n in %n] {all_ranks} : i32 -> !tile.memory<1, i32>
  return
}

// -----

func.func @loose_attribute(%x: !tile.memory<1, i32>, %n: i64) {
  // expected-error @below {{cannot have the attribute "tile.system_scope"}}
  %0 = tile.load %x[%n in %n] {tile.system_scope} : !tile.memory<1, i32> -> i32
  return
}

// -----

func.func @kernel_attribute_on_an_op(%x: !tile.memory<1, i32>, %n: i64) {
  // expected-error @below {{cannot have the attribute "tile.multicast"}}
  %0 = tile.load %x[%n in %n] {tile.multicast} : !tile.memory<1, i32> -> i32
  return
}

// -----

// expected-error @below {{cannot have the attribute "tile.overlaps"}}
func.func @unknown_kernel_attribute() attributes {tile.overlaps} {
  return
}

// -----

// expected-error @below {{needs "tile.may_overlap" to have no value}}
func.func @flag_with_a_value() attributes {tile.may_overlap = false} {
  return
}

// -----

// expected-error @below {{cannot have the attribute "tile.multicast" on an argument}}
func.func @unknown_argument_attribute(%n: i64 {tile.multicast}) {
  return
}

// -----

// expected-error @below {{needs "tile.name" of argument 0 to be a string}}
func.func @name_that_is_no_string(%n: i64 {tile.name = 1}) {
  return
}

// -----

// expected-error @below {{to be a unit attribute of a tensor}}
func.func @scalar_out(%n: i64 {tile.out}) {
  return
}

// -----

// expected-error @below {{with an axis of ranks}}
func.func @peers_of_rank_0(%x: !tile.memory<0, f32> {tile.peers}) {
  return
}

// -----

func.func @view_without_strides(%x: !tile.memory<1, f32>, %n: i64) {
  // expected-error @below {{needs one extent and one stride for each dimension}}
  %view = tile.view %x at %n [%n] strides [] : !tile.memory<1, f32> -> !tile.memory<1, f32>
  return
}

// -----

func.func @view_of_another_type(%x: !tile.memory<1, f32>, %n: i64) {
  // expected-error @below {{cannot change the element type}}
  %view = tile.view %x at %n [%n] strides [%n] {whole} : !tile.memory<1, f32> -> !tile.memory<1, i32>
  return
}

// -----

func.func @member_of_a_scratch(%n: i64) {
  %x = tile.scratch [%n] : !tile.memory<1, f32>
  // expected-error @below {{needs a list, which is an argument}}
  %member:2 = tile.member %x[%n] : !tile.memory<1, f32> -> !tile.memory<1, f32> [i64]
  return
}

// -----

func.func @member_with_two_extents(%x: !tile.memory<1, f32>, %n: i64) {
  // expected-error @below {{one extent for each dimension}}
  %member:3 = tile.member %x[%n] : !tile.memory<1, f32> -> !tile.memory<1, f32> [i64, i64]
  return
}
