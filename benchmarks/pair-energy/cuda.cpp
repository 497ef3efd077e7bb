// NVIDIA's driver API.
#include "gpu.h"

static const char *errorName(void *library, int error) {
  const char *name = nullptr;
  call(library, "cuGetErrorName", error, &name);
  return name ? name : "an unknown error";
}

bool openRuntime(Runtime &runtime, std::string &reason) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) {
    reason = "NVIDIA's driver library, libcuda.so.1, is not on this host";
    return false;
  }
  int device = 0, error = call(library, "cuInit", 0u);
  if (!error) error = call(library, "cuDeviceGet", &device, 0);
  if (error) {
    reason = std::string("the driver says ") + errorName(library, error);
    return false;
  }
  char name[256] = "";
  call(library, "cuDeviceGetName", name, int(sizeof name), device);
  runtime = {library,         name,              errorName,         "cuModuleLoadData", "cuModuleGetFunction",
             "cuMemAlloc_v2", "cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2", "cuLaunchKernel",   "cuCtxSynchronize"};
  void *context = nullptr;
  require(runtime, "cuDevicePrimaryCtxRetain", &context, device);
  require(runtime, "cuCtxSetCurrent", context);
  return true;
}
