// It uses two standard headers, and includes neither.
#pragma once

namespace camp::resources {
struct Host {
  void *allocate(int bytes) {
    if (bytes < 0) throw std::runtime_error("negative size");
    return std::malloc(bytes);
  }
};
template <class Resource> struct EventProxy {
  explicit EventProxy(Resource) {}
};
}  // namespace camp::resources
