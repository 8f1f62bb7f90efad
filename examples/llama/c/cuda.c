/* The first GPU, through the driver alone. Steps replay one CUDA graph. */

#include "device.h"

#include <cuda.h>

const DLDevice device = {kDLCUDA, 0};
static CUdeviceptr block;
static CUstream stream;
static CUgraphExec replay;

static void check(CUresult result, const char *call) {
  const char *why = "an unknown error";
  if (result == CUDA_SUCCESS)
    return;
  cuGetErrorString(result, &why);
  fail("%s: %s", call, why);
}
#define CHECK(call) check(call, #call)

void *openDevice(size_t bytes) {
  CUdevice gpu;
  CUcontext context;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&gpu, device.device_id));
  CHECK(cuDevicePrimaryCtxRetain(&context, gpu));
  CHECK(cuCtxPushCurrent(context));
  CHECK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  CHECK(cuMemAlloc(&block, bytes));
  CHECK(cuMemsetD8Async(block, 0, bytes, stream));
  return (void *)block;
}

void writeDevice(size_t offset, const void *from, size_t bytes) {
  CHECK(cuStreamSynchronize(stream));
  CHECK(cuMemcpyHtoD(block + offset, from, bytes));
}

void readDevice(size_t offset, void *to, size_t bytes) {
  CHECK(cuStreamSynchronize(stream));
  CHECK(cuMemcpyDtoH(to, block + offset, bytes));
}

void runOnDevice(void (*step)(void *stream)) {
  if (!replay) {
    CUgraph graph;
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    step(stream);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiateWithFlags(&replay, graph, 0));
  }
  CHECK(cuGraphLaunch(replay, stream));
}
