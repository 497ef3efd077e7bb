#pragma once

namespace gaspi {
void initGaspiCxx();
struct Runtime {
  void barrier() {}
};
inline Runtime getRuntime() { return {}; }

namespace group {
struct Group {
  Group rank() const { return *this; }
  int get() const;
  int size() const;
};
}  // namespace group
}  // namespace gaspi
