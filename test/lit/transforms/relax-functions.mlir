// RUN: tilec-opt %s --tile-relax-functions | FileCheck %s

// CHECK-LABEL: @divisors
// CHECK: %[[BY_CONSTANT:.*]] = arith.divf {{.*}}<afn>
// CHECK: arith.divf %[[BY_CONSTANT]], {{.*}}<afn>
// CHECK-NEXT: arith.divf {{.*}}<arcp>
// CHECK-NEXT: arith.divf {{.*}}<arcp>
// CHECK-NEXT: arith.divf {{.*}} : f32
// CHECK-NOT: afn
// CHECK: return
func.func @divisors(%x: f32, %n: i64) -> f32 {
  %three = arith.constant 3.0 : f32
  %huge = arith.constant 3.0e38 : f32
  %count = tile.convert %n : i64 -> f32
  %0 = arith.divf %x, %three fastmath<arcp> : f32
  %1 = arith.divf %0, %count fastmath<arcp> : f32
  %2 = arith.divf %1, %huge fastmath<arcp> : f32
  %3 = arith.divf %2, %x fastmath<arcp> : f32
  %4 = arith.divf %3, %three : f32
  return %4 : f32
}

// A sum with a constant is never subnormal, but bf16 may be.
// CHECK-LABEL: @roots
// CHECK: math.rsqrt {{.*}}<afn>
// CHECK: math.sqrt {{.*}}<arcp>
func.func @roots(%x: f32, %b: bf16) -> (f32, f32) {
  %eps = arith.constant 1.0e-6 : f32
  %sum = arith.addf %x, %eps : f32
  %0 = math.rsqrt %sum fastmath<arcp> : f32
  %wide = tile.convert %b : bf16 -> f32
  %1 = math.sqrt %wide fastmath<arcp> : f32
  return %0, %1 : f32, f32
}

// CHECK-LABEL: @flushed_results
// CHECK: math.exp {{.*}}<afn>
// CHECK: math.exp2 {{.*}}<afn>
// CHECK-NOT: math.exp {{.*}}<afn>
func.func @flushed_results(%x: f32) -> (f32, f16, bf16) {
  %one = arith.constant 1.0 : f32
  %0 = math.exp %x fastmath<arcp> : f32
  %sum = arith.addf %one, %0 : f32
  %1 = math.exp2 %x fastmath<arcp> : f32
  %half = tile.convert %1 : f32 -> f16
  %2 = math.exp %x fastmath<arcp> : f32
  %brain = tile.convert %2 : f32 -> bf16
  return %sum, %half, %brain : f32, f16, bf16
}

// Adding 1 magnifies the error near -1.
// CHECK-LABEL: @rounded_results
// CHECK: math.tanh {{.*}}<afn>
// CHECK: math.tanh {{.*}}<arcp>
func.func @rounded_results(%x: f32) -> (bf16, bf16) {
  %one = arith.constant 1.0 : f32
  %0 = math.tanh %x fastmath<arcp> : f32
  %product = arith.mulf %0, %x : f32
  %first = tile.convert %product : f32 -> bf16
  %1 = math.tanh %x fastmath<arcp> : f32
  %sum = arith.addf %1, %one : f32
  %second = tile.convert %sum : f32 -> bf16
  return %first, %second : bf16, bf16
}

// CHECK-LABEL: @squared
// CHECK: %[[ROOT:.*]] = math.exp2 {{.*}}<afn>
// CHECK-NEXT: %[[POWER:.*]] = arith.mulf %[[ROOT]], %[[ROOT]]
// CHECK-NEXT: tile.convert %[[POWER]]
// CHECK-NEXT: math.exp2 {{.*}}<arcp>
func.func @squared(%x: f32) -> (bf16, f32) {
  %0 = math.exp2 %x fastmath<arcp> : f32
  %narrow = tile.convert %0 : f32 -> bf16
  %1 = math.exp2 %x fastmath<arcp> : f32
  return %narrow, %1 : bf16, f32
}
