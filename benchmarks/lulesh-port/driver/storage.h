// All of a rank's large arrays, in one allocation that is checked before any work starts.
#pragma once

#include <cstddef>
#include <vector>

#include "../cycle/cycle.h"
#include "world.h"

// What a run needs besides the primal's arrays.
struct Needs {
  bool adjoint = false;
  int checkpoints = 0;
};

class Storage {
 public:
  // Everything starts as zero. Ends the run with kExitBadInput if any rank cannot have its memory.
  Storage(const World& world, Layout layout, Needs needs);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  void copy(State from, State to) const;
  void clear(State state) const;

  Fields primal{}, adjoint{};
  RateBlock* rates = nullptr;
  std::vector<State> checkpoints;

 private:
  template <class Block>
  Block* take(long count);
  State take_state();
  Fields take_fields();
  void take_all(Needs needs);

  Layout layout_;
  char* memory_ = nullptr;
  std::size_t used_ = 0;
};
