// (x[:stop] @ w.T) @ w, where w is used twice and x ends inside its tensor.
!m = !tile.memory<2, f16, unit_dim = 1, alignment = 16, whole_rows = true, mappable = true>
!h = tensor<64x64xf16>
!s = tensor<64x64xf32>
func.func @chain(%xs: !m, %ws: !m, %ys: !m, %n: i64, %stop: i64) {
  %c0 = arith.constant 0 : i64
  tile.grid (%i in %n) {
    %zero = arith.constant dense<0.0> : !s
    %length = tile.length %c0 to %stop capacity 64
    %x = tile.load %xs[%i along 0 in %n, %c0 along 1 in %n] lengths [1: %length] {zero_padded} : !m -> !h
    %w = tile.load %ws[%c0 along 0 in %n, %c0 along 1 in %n] : !m -> !h
    %wt = tile.permute %w [1, 0] : !h -> !h
    %first = tile.dot %x, %wt, %zero : !h, !h -> !s
    %h = tile.convert %first : !s -> !h
    %second = tile.dot %h, %w, %zero : !h, !h -> !s
    %y = tile.convert %second : !s -> !h
    tile.store %y, %ys[%i along 1 in %n, %c0 along 0 in %n] : !h -> !m
  }
  return
}
