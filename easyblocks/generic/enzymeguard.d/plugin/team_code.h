// Spells OpenMP's directives as plain code, which Enzyme differentiates like any other. Only barriers and critical
// sections stay calls of the library.
#pragma once

#include "ir.h"

namespace guard {

enum class Team {
  kReal,   // the code runs on each thread of a team
  kTurns,  // one thread runs it once for each thread of a team
  kAlone,  // the team has one thread
};

// Returns whether the library function of that name does something for a team, or asks about it.
bool is_team_call(StringRef name);

class TeamCode {
 public:
  explicit TeamCode(Team team) : team_(team) {}

  // Returns a rewritten copy of a function. It calls such copies of all functions that have directives.
  Function* copy_of(Function& function);

  // Replaces a call of OpenMP's library by plain code, and one of a function with directives by a call of its copy.
  void rewrite(CallBase& call);

  // Replaces the start of a region by plain calls of its copy.
  void run_on_this_thread(CallBase& fork);

 private:
  // The one chunk that a thread gets of a loop with a dynamic schedule.
  struct Chunk {
    Value *is_waiting, *is_last, *lower, *upper;
  };

  Value* thread_number(IRBuilder<>& builder) const;
  Value* team_size(IRBuilder<>& builder) const;
  void answer(CallBase& call);
  void share_statically(CallBase& call);
  void begin_dispatch(CallBase& call);
  Value* next_dispatch(CallBase& call);
  const Chunk& chunk_of(CallBase& call, Type* index);

  const Team team_;
  DenseMap<Function*, Function*> copies_;
  DenseMap<std::pair<Function*, Type*>, Chunk> chunks_;
};

// Once Enzyme has run, tells each barrier and critical section which thread has come to it.
void name_threads(Module& module);

// Returns the value of the region's `num_threads` clause, or null.
Value* threads_asked_for(CallBase& fork);

}  // namespace guard
