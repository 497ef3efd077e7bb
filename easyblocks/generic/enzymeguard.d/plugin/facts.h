// What the data flow knows of one value, and of one piece of memory.
#pragma once

#include <list>

#include "ir.h"

namespace guard {

// The offsets from `first` to `last`, both included.
struct Range {
  static constexpr int64_t kFar = int64_t(1) << 60;
  int64_t first = -kFar, last = kFar;

  bool is_exact() const { return first == last; }
  bool overlaps(Range other) const { return first <= other.last && other.first <= last; }
  bool operator==(Range other) const { return first == other.first && last == other.last; }
  Range operator+(Range other) const;
};

struct Memory;

// Where a pointer may point.
struct Target {
  Memory* memory;
  Range offsets;
  int times_widened = 0;
};

struct Facts {
  SmallVector<Target, 1> targets;
  bool is_active = false;   // it may have a derivative
  bool was_copied = false;  // this pointer may have been copied as bytes, which Enzyme does not look into
  // It may depend on a value whose derivative was dropped at this instruction, in that memory or else as text.
  Instruction* lost_at = nullptr;
  Memory* lost_in = nullptr;

  // Adds what `other` allows, and returns whether that was new.
  bool absorb(const Facts& other);
  Facts moved_by(Range distance) const;
  Facts without_targets() const;
  Facts only_targets() const;
};

// All that one allocation, variable or argument may hold, at any time.
struct Memory {
  enum Kind {
    kLocal,     // made by the differentiated code, so Enzyme makes its shadow
    kShadowed,  // the user passes its shadow
    kPassive,   // it comes from outside with no shadow
    kGlobal,    // a variable, to which the guard can give a shadow
    kIgnored,   // a constant, a function, or a variable that the user has declared inactive
  } kind;
  Value* origin;             // what made or named it, or the memory that it was reached from
  Memory* parent = nullptr;  // holds the pointer to it
  Instruction* first_reader = nullptr;

  struct Cell {
    Range bytes;
    MDNode* type;  // as type-based alias analysis knows it
    Facts facts;
    bool is_initial = false;
  };
  std::list<Cell> cells;
  std::vector<Range> bytes_read_as_reals;
  SmallSetVector<Type*, 2> types_used;      // by loads and stores
  SmallSetVector<Type*, 2> records;         // the structs of which the code takes it to be an array
  SmallSetVector<const Memory*, 2> copies;  // what it is copied to or from

  // Returns whether it, or anything that it points to, may hold a derivative.
  bool leads_to_derivatives() const;
};

}  // namespace guard
