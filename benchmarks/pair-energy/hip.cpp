// AMD's HIP run-time library.
#include "gpu.h"

static const char *errorName(void *library, int error) { return call<const char *>(library, "hipGetErrorName", error); }

static void *openLibrary() {
  const char *rocm = std::getenv("ROCM_PATH");
  for (const std::string &folder : {std::string(), std::string(rocm ? rocm : "/opt/rocm") + "/lib/"})
    for (const char *name : {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"})
      if (void *library = dlopen((folder + name).c_str(), RTLD_NOW)) return library;
  return nullptr;
}

bool openRuntime(Runtime &runtime, std::string &reason) {
  void *library = openLibrary();
  if (!library) {
    reason = "ROCm's libamdhip64.so is not on this host, nor in $ROCM_PATH/lib";
    return false;
  }
  int error = call(library, "hipInit", 0u);
  if (!error) error = call(library, "hipSetDevice", 0);
  if (error) {
    reason = std::string("ROCm says ") + errorName(library, error);
    return false;
  }
  char name[256] = "";
  call(library, "hipDeviceGetName", name, int(sizeof name), 0);
  runtime = {library,     name,            errorName,       "hipModuleLoadData",     "hipModuleGetFunction",
             "hipMalloc", "hipMemcpyHtoD", "hipMemcpyDtoH", "hipModuleLaunchKernel", "hipDeviceSynchronize"};
  return true;
}
