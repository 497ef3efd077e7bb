// Reading, writing and copying, in terms of facts. Nothing is ever forgotten, so their order does not matter.
#pragma once

#include <deque>

#include "facts.h"

namespace guard {

class MemoryModel {
 public:
  explicit MemoryModel(const DataLayout& layout) : layout_(layout) {}

  Memory* create(Memory::Kind kind, Value* origin);
  Facts facts_of(Constant& constant);

  // `bytes` counts from the pointer. Only a read that can yield a pointer follows pointers to outside memory.
  Facts read(Instruction& reader, const Facts& pointer, Range bytes, bool wants_pointer);
  void write(Instruction& writer, const Facts& pointer, Range bytes, const Facts& value);
  void copy(Instruction& copier, const Facts& to, const Facts& from, Range bytes);

  const MapVector<GlobalValue*, Memory*>& globals() const { return globals_; }

  bool has_changed = false;
  // A value that has lost its derivative and reaches the results.
  Facts loss;

 private:
  void store(Instruction& writer, Memory& memory, Range bytes, MDNode* type, Facts value);
  void add_initial_pointer(Instruction& reader, Memory& memory, Range bytes);
  void add_initial_value(Memory& memory, Constant& value, int64_t offset);

  const DataLayout& layout_;
  std::deque<Memory> all_;
  MapVector<GlobalValue*, Memory*> globals_;
  DenseMap<Instruction*, Memory*> without_shadow_;  // what the pointer that a store leaves in passive memory leads to
};

}  // namespace guard
