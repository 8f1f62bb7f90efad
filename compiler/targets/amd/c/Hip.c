/* HIP, which the first call opens, and the steps that use it. */

static TcHip tcHip;
static int tcHasHip;
static const char *tcMissingSymbol;

/* Also clears the thread's last error, which others would take for theirs. */
TC_LOCAL const char *tcCheck(int result, const char *action) {
  if (result == 0)
    return NULL;
  tcHip.takeLastError();
  return tcFail("error: HIP could not %s: %s (%s)", action,
                tcHip.getErrorString(result), tcHip.getErrorName(result));
}

static void tcOpenDriver(void) {
  void *library = tcFindHip();
  tcHasHip = library != NULL;
  if (library)
    tcMissingSymbol = tcBindHip(library, &tcHip);
}

TC_LOCAL int tcFindOwner(uint64_t address) {
  int device = -1;
  if (tcHip.getPointerAttribute(&device, tcHipPointerDevice, address) == 0)
    return device;
  tcHip.takeLastError();
  return -1;
}

TC_LOCAL int tcGetCurrentDevice(void) {
  int device = 0;
  return tcHip.getCurrentDevice(&device) ? 0 : device;
}

/* HIP has no contexts, so `context` only says that the GPU is open. */
TC_LOCAL const char *tcOpenGpu(TcGpu *gpu, int device) {
  if (gpu->context)
    return NULL;
  TC_TRY(tcCheck(
      tcHip.getDeviceAttribute(&gpu->processors, tcHipDeviceProcessors, device),
      "describe the GPU"));
  TC_TRY(tcCheck(tcHip.getDeviceAttribute(&gpu->sharedBytes,
                                          tcHipDeviceSharedBytes, device),
                 "describe the GPU"));
  gpu->pool = tcCreateHipPool(&tcHip, device);
  __atomic_store_n(&gpu->context, (void *)gpu, __ATOMIC_RELEASE);
  return NULL;
}

TC_LOCAL int tcTakeMemory(TcCall *call, size_t bytes, uint64_t *address) {
  void *pool = call->gpu->pool;
  return pool ? tcHip.allocateFromPool(address, bytes, pool, call->stream)
              : tcHip.allocate(address, bytes);
}

TC_LOCAL int tcFreeMemory(TcCall *call, uint64_t address) {
  return call->gpu->pool ? tcHip.releaseToPool(address, call->stream)
                         : tcHip.release(address);
}

TC_LOCAL int tcClearMemory(TcCall *call, uint64_t address, size_t bytes) {
  return tcHip.fill(address, 0, bytes, call->stream);
}

/* Runs a variant's `plan` on the tensors' GPU, and leaves the thread as it was.
 */
TC_LOCAL const char *tcRun(TcPlan plan, const TcValue *values, int count,
                           void *stream) {
  static pthread_once_t opened = PTHREAD_ONCE_INIT;
  TcCall call = {NULL, stream, NULL, 0};
  int device = 0, outer = 0, mode = tcHipCaptureRelaxed;
  const char *error = NULL;
  pthread_once(&opened, tcOpenDriver);
  if (!tcHasHip)
    return "error: there is no GPU to use: AMD's HIP (libamdhip64.so) is not "
           "installed";
  if (tcMissingSymbol)
    return tcFail("error: there is no GPU to use: AMD's HIP lacks %s",
                  tcMissingSymbol);
  TC_TRY(tcCheck(tcHip.getCurrentDevice(&outer), "start"));
  TC_TRY(tcFindDevice(values, count, &device));
  call.gpu = &tcGpus[device];
  if (device != outer)
    TC_TRY(
        tcCheck(tcHip.setCurrentDevice(device), "switch to the tensors' GPU"));

  /* Otherwise, setting things up would spoil any capture that is under way. */
  tcHip.exchangeCaptureMode(&mode);
  if (!__atomic_load_n(&call.gpu->context, __ATOMIC_ACQUIRE)) {
    pthread_mutex_lock(&tcMaking);
    error = tcOpenGpu(call.gpu, device);
    pthread_mutex_unlock(&tcMaking);
  }
  if (!error)
    error = tcRunPlan(plan, &call, values);
  tcHip.exchangeCaptureMode(&mode);
  if (device != outer)
    tcHip.setCurrentDevice(outer);
  return error;
}

TC_LOCAL const char *tcLoadModule(TcModule *module, const TcGpu *gpu) {
  TcHipProperties properties;
  void *handle = NULL;
  if (tcSeekLoaded(&module->loaded, gpu))
    return NULL;
  TC_TRY(tcCheck(tcDescribeHipGpu(&tcHip, (int)(gpu - tcGpus), &properties),
                 "describe the GPU"));
  if (strcmp(properties.chip, module->target) != 0)
    return tcFail("error: the kernel was compiled for %s, but the GPU is %s",
                  module->target, properties.chip);
  TC_TRY(tcCheck(tcHip.loadModule(&handle, module->cubin), "load the kernel"));
  return tcAddLoaded(&module->loaded, gpu, handle, 0);
}

TC_LOCAL const char *tcLoadFunction(TcFunction *function, const TcCall *call) {
  void *handle = NULL;
  int resident = INT32_MAX;
  if (tcSeekLoaded(&function->loaded, call->gpu))
    return NULL;
  TC_TRY(tcLoadModule(function->module, call->gpu));
  void *module = tcSeekLoaded(&function->module->loaded, call->gpu)->handle;
  TC_TRY(tcCheck(tcHip.getFunction(&handle, module, function->name),
                 "find the kernel's function"));
  if (function->persistent) {
    TC_TRY(tcCheck(tcHip.getResidentBlocks(&resident, handle,
                                           (int)function->threads,
                                           function->sharedBytes),
                   "tell how many CTAs fit"));
    resident *= call->gpu->processors;
  }
  return tcAddLoaded(&function->loaded, call->gpu, handle,
                     resident > 1 ? resident : 1);
}

TC_LOCAL const char *tcLaunch(const TcCall *call, TcFunction *function,
                              int64_t ctas, void **parameters) {
  const TcLoaded *loaded;
  if (ctas < 1)
    return NULL;
  TC_TRY(tcGetLoaded(function, call, &loaded));
  int64_t most = loaded->mostClusters;
  return tcCheck(tcLaunchOnHip(&tcHip, loaded->handle,
                               (uint32_t)(ctas < most ? ctas : most),
                               function->threads, function->sharedBytes,
                               function->isCooperative, call->stream,
                               parameters),
                 "launch the kernel");
}
