/* Multiplies two matrices with nothing but NVIDIA's driver:
 *
 *   tilec compile examples/matmul.tile T=bf16 --emit c -o matmul.c
 *   cc -I. examples/c/main.c matmul.c -l:libcuda.so.1 && ./a.out
 */

#include "matmul.h"

#include <stdio.h>
#include <string.h>

/* From cuda.h, so that this builds without the CUDA Toolkit. */
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxPushCurrent_v2(void *context);
int cuMemAlloc_v2(void **address, size_t bytes);
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes);
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes);

enum { M = 300, N = 400, K = 120 };
static uint16_t a[M][K], b[K][N], c[M][N];

/* Exact for the small integers here. */
static uint16_t toBf16(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return (uint16_t)(bits >> 16);
}

static int getA(int m, int k) { return (m * k + m) % 3 - 1; }
static int getB(int k, int n) { return (k * n + k) % 5 - 2; }

static void *upload(const void *data, size_t bytes) {
  void *copy = NULL;
  return cuMemAlloc_v2(&copy, bytes) || cuMemcpyHtoD_v2(copy, data, bytes)
             ? NULL
             : copy;
}

int main(void) {
  void *context;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
      cuCtxPushCurrent_v2(context))
    return puts("there is no GPU"), 1;
  for (int k = 0; k < K; ++k) {
    for (int m = 0; m < M; ++m)
      a[m][k] = toBf16((float)getA(m, k));
    for (int n = 0; n < N; ++n)
      b[k][n] = toBf16((float)getB(k, n));
  }

  tilec_bf16_2d left = {upload(a, sizeof a), {M, K}, NULL};
  tilec_bf16_2d right = {upload(b, sizeof b), {K, N}, NULL};
  tilec_bf16_2d product = {upload(c, sizeof c), {M, N}, NULL};
  const char *error = tilec_matmul(left, right, product, NULL);
  if (error || cuMemcpyDtoH_v2(c, product.data, sizeof c))
    return puts(error ? error : "the kernel failed"), 1;

  int matches = 0;
  for (int i = 0; i < M * N; ++i) {
    int sum = 0;
    for (int k = 0; k < K; ++k)
      sum += getA(i / N, k) * getB(k, i % N);
    matches += c[i / N][i % N] == toBf16((float)sum);
  }
  printf("%d of %d elements are right\n", matches, M * N);
  return matches != M * N;
}
