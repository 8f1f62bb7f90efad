!counts = !tile.memory<1, i64>
func.func @ragged(%counts: !counts, %n: i64) {
  %c8 = arith.constant 8 : i64
  tile.grid (%e in %n) {
    %count = tile.load %counts[%e in %n] : !counts -> i64
    tile.grid (%i in %count) {
      %private = tile.scratch [%c8] {zeroed} : !counts
      tile.store %e, %private[%i in %c8] : i64 -> !counts
    }
  }
  return
}
