!m = !tile.memory<2, bf16, unit_dim = 1, alignment = 16, whole_rows = true, mappable = true>
func.func @matmul(%a: !m, %b: !m, %c: !m, %M: i64, %K: i64, %N: i64) {
  %c0 = arith.constant 0 : i64
  %c64 = arith.constant 64 : i64
  %c128 = arith.constant 128 : i64
  %c256 = arith.constant 256 : i64
  %rows = arith.ceildivsi %M, %c128 : i64
  %cols = arith.ceildivsi %N, %c256 : i64
  tile.grid (%i in %rows, %j in %cols) {
    %m = arith.muli %i, %c128 : i64
    %n = arith.muli %j, %c256 : i64
    %z = arith.constant dense<0.0> : tensor<128x256xf32>
    %acc = scf.for %k = %c0 to %K step %c64 iter_args(%s = %z) -> tensor<128x256xf32> : i64 {
      %x = tile.load %a[%m along 0 in %M, %k along 1 in %K] : !m -> tensor<128x64xbf16>
      %y = tile.load %b[%k along 0 in %K, %n along 1 in %N] : !m -> tensor<64x256xbf16>
      %d = tile.dot %x, %y, %s : tensor<128x64xbf16>, tensor<64x256xbf16> -> tensor<128x256xf32>
      scf.yield %d : tensor<128x256xf32>
    }
    %o = tile.convert %acc : tensor<128x256xf32> -> tensor<128x256xbf16>
    tile.store %o, %c[%m along 0 in %M, %n along 1 in %N] : tensor<128x256xbf16> -> !m
  }
  return
}
