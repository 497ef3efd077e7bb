// A stand-in for libcuda.so.1 and libamdhip64.so that follows their documented contracts. It runs kernels that were
// compiled for the GPU and then retargeted to the host, one thread after another.
//   FAKE_GPU=none      the library is there, and no device
//   FAKE_GPU=other     the device cannot run the image
//   FAKE_GPU=lazy      the last thread of a launch does nothing
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

enum { success = 0, invalidValue = 1, notInitialized = 3, noDevice = 100, invalidContext = 201, noBinary = 209, notFound = 500 };
using Kernel = void(const double *, int, double *);

static bool isInitialized, hasContext;
static unsigned block, thread;
static std::map<const void *, std::size_t> allocations;

static bool is(const char *mode) { return std::string(std::getenv("FAKE_GPU") ?: "") == mode; }
static int ready() { return !isInitialized ? notInitialized : !hasContext ? invalidContext : success; }
static bool holds(const void *device, std::size_t bytes) { return allocations.count(device) && bytes <= allocations[device]; }

extern "C" {
Kernel energy, gradient;
unsigned fake_ctaid_x() { return block; }
unsigned fake_tid_x() { return thread; }

int cuInit(unsigned flags) { return flags ? invalidValue : is("none") ? noDevice : (isInitialized = true, success); }
int cuDeviceGet(int *device, int ordinal) { return !isInitialized ? notInitialized : (*device = ordinal, success); }
int cuDeviceGetName(char *name, int size, int) { return std::strncpy(name, "Stand-in", size), success; }
int cuDevicePrimaryCtxRetain(void **context, int) { return *context = &hasContext, success; }
int cuCtxSetCurrent(void *context) { return (hasContext = context == &hasContext) ? success : invalidContext; }
int cuCtxSynchronize() { return ready(); }

int cuGetErrorName(int error, const char **name) {
  *name = error == noDevice ? "ERROR_NO_DEVICE" : error == noBinary ? "ERROR_NO_BINARY_FOR_GPU" : nullptr;
  return *name ? success : invalidValue;
}
int cuModuleLoadData(void **module, const void *image) {
  *module = const_cast<void *>(image);
  return ready() ?: std::memcmp(image, "\177ELF", 4) || is("other") ? noBinary : success;
}
int cuModuleGetFunction(Kernel **kernel, void *, const char *name) {
  *kernel = !std::strcmp(name, "energy") ? energy : !std::strcmp(name, "gradient") ? gradient : nullptr;
  return ready() ?: *kernel ? success : notFound;
}
int cuMemAlloc_v2(void **device, std::size_t bytes) { return allocations[*device = std::malloc(bytes)] = bytes, ready(); }
int cuMemcpyHtoD_v2(void *device, const void *host, std::size_t bytes) {
  return holds(device, bytes) ? (std::memcpy(device, host, bytes), ready()) : invalidValue;
}
int cuMemcpyDtoH_v2(void *host, const void *device, std::size_t bytes) {
  return holds(device, bytes) ? (std::memcpy(host, device, bytes), ready()) : invalidValue;
}
int cuLaunchKernel(Kernel *kernel, unsigned blocks, unsigned blocksY, unsigned blocksZ, unsigned threads,
                   unsigned threadsY, unsigned threadsZ, unsigned, void *, void **arguments, void **extra) {
  double *input = *static_cast<double **>(arguments[0]), *output = *static_cast<double **>(arguments[2]);
  const int count = *static_cast<int *>(arguments[1]);
  if (blocksY * blocksZ * threadsY * threadsZ != 1 || threads > 1024 || extra || !holds(input, 8) || !holds(output, 8))
    return invalidValue;
  for (block = 0; block < blocks; ++block)
    for (thread = 0; thread < threads; ++thread)
      if (!is("lazy") || int(block * threads + thread) != count - 1) kernel(input, count, output);
  return ready();
}

// HIP has no contexts, and returns an error's name.
int hipSetDevice(int) { return isInitialized ? (hasContext = true, success) : notInitialized; }
const char *hipGetErrorName(int error) {
  const char *name;
  return cuGetErrorName(error, &name) ? "hipErrorUnknown" : name;
}
#define SAME(hip, cuda) decltype(cuda) hip __attribute__((alias(#cuda)));
SAME(hipInit, cuInit)
SAME(hipDeviceGetName, cuDeviceGetName)
SAME(hipDeviceSynchronize, cuCtxSynchronize)
SAME(hipModuleLoadData, cuModuleLoadData)
SAME(hipModuleGetFunction, cuModuleGetFunction)
SAME(hipMalloc, cuMemAlloc_v2)
SAME(hipMemcpyHtoD, cuMemcpyHtoD_v2)
SAME(hipMemcpyDtoH, cuMemcpyDtoH_v2)
SAME(hipModuleLaunchKernel, cuLaunchKernel)
}
