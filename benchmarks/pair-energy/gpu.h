// A GPU, through the vendor's library. That is opened at run time, so the program starts on a host without one.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string>

extern "C" const unsigned char kernelImage[];

// What differs between the vendors, besides starting up. Their calls take the same arguments under other names.
struct Runtime {
  void *library;
  std::string deviceName;
  const char *(*errorName)(void *library, int error);
  const char *loadModule, *findKernel, *allocate, *copyIn, *copyOut, *launch, *synchronize;
};

// Selects the first GPU. Without one, returns false and says why in `reason`.
bool openRuntime(Runtime &runtime, std::string &reason);

template <typename Result = int, typename... Arguments>
Result call(void *library, const char *name, Arguments... arguments) {
  const auto function = reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, name));
  if (!function) {
    std::fprintf(stderr, "pair-energy: the GPU library has no %s. Update the driver.\n", name);
    std::exit(1);
  }
  return function(arguments...);
}

template <typename... Arguments> void require(const Runtime &runtime, const char *name, Arguments... arguments) {
  if (const int error = call(runtime.library, name, arguments...)) {
    std::fprintf(stderr, "pair-energy: %s failed with %s. This program was built for %s; the GPU is %s.\n", name,
                 runtime.errorName(runtime.library, error), GPU_NAME, runtime.deviceName.c_str());
    std::exit(1);
  }
}
