!counts = !tile.memory<1, i64>
func.func @ragged(%counts: !counts, %n: i64) {
  %size = arith.constant 65536 : i64
  tile.grid (%e in %n) {
    %count = tile.load %counts[%e in %n] : !counts -> i64
    tile.grid (%i in %count) {
      %private = tile.scratch [%size] {zeroed} : !counts
      tile.store %e, %private[%i in %size] : i64 -> !counts
    }
  }
  return
}
