#include "memory_model.h"

namespace guard {
namespace {

constexpr int kLongestPointerChain = 6;
// Up to this size, a copy keeps the pointers of a struct apart.
constexpr int64_t kLargestStruct = 512, kPointerSize = 8;

MDNode* type_of(const Instruction& access) {
  return isa<LoadInst, StoreInst>(access) ? access.getMetadata(LLVMContext::MD_tbaa) : nullptr;
}

// An unlabelled integer that is only moved may be the bytes of anything.
bool is_only_moved(const Instruction& access) {
  if (!accessed_type_name(access).empty()) return false;
  if (isa<StoreInst>(access)) return isa<LoadInst, Constant, BitCastInst>(access.getOperand(0));
  for (const User* user : access.users())
    if (!isa<StoreInst, BitCastInst>(user)) return false;
  return true;
}

void note_type(Instruction& access, Memory& memory) {
  if (!isa<LoadInst, StoreInst>(access)) return;
  Type* type = getLoadStoreType(&access);
  if (!type->isIntegerTy(64) || !is_only_moved(access)) memory.types_used.insert(type);
}

bool comes_from_outside(const Memory& memory) {
  if (memory.kind != Memory::kIgnored) return memory.kind != Memory::kLocal;
  const auto* variable = dyn_cast<GlobalVariable>(memory.origin);
  return variable && !(variable->isConstant() && variable->hasInitializer());
}

}  // namespace

Memory* MemoryModel::create(Memory::Kind kind, Value* origin) { return &all_.emplace_back(Memory{kind, origin}); }

Facts MemoryModel::facts_of(Constant& constant) {
  Facts facts;
  if (isa<ConstantData>(constant)) return facts;
  if (!constant.getType()->isPointerTy()) {
    for (Value* part : constant.operands()) facts.absorb(facts_of(*cast<Constant>(part)));
    return facts;
  }
  APInt offset(layout_.getIndexTypeSizeInBits(constant.getType()), 0);
  auto* global = dyn_cast<GlobalObject>(constant.stripAndAccumulateConstantOffsets(layout_, offset, true));
  if (!global) return facts;
  if (!globals_.count(global)) {
    auto* variable = dyn_cast<GlobalVariable>(global);
    Memory::Kind kind = Memory::kGlobal;
    if (!variable || variable->isConstant() || variable->hasMetadata("enzyme_inactive"))
      kind = Memory::kIgnored;
    else if (variable->hasMetadata("enzyme_shadow"))
      kind = Memory::kShadowed;
    else if (is_for_gpu(*variable->getParent()) && variable->getAddressSpace() == 3)
      kind = Memory::kLocal;  // a block's shared memory
    Memory* memory = globals_[global] = create(kind, global);
    if (variable && variable->isConstant() && variable->hasInitializer())
      add_initial_value(*memory, *variable->getInitializer(), 0);
  }
  facts.targets.push_back({globals_[global], {offset.getSExtValue(), offset.getSExtValue()}});
  return facts;
}

void MemoryModel::add_initial_value(Memory& memory, Constant& value, int64_t offset) {
  if (!isa<ConstantAggregate>(value)) {
    const Facts facts = facts_of(value);
    if (!facts.targets.empty()) memory.cells.push_back({{offset, offset + kPointerSize - 1}, nullptr, facts});
    return;
  }
  for (Use& part : value.operands()) {
    int64_t start = part.getOperandNo() * layout_.getTypeAllocSize(part->getType());
    if (auto* type = dyn_cast<StructType>(value.getType()))
      start = layout_.getStructLayout(type)->getElementOffset(part.getOperandNo());
    add_initial_value(memory, *cast<Constant>(part), offset + start);
  }
}

// What a pointer in outside memory leads to is new memory of the same kind, unless it continues a list or a tree.
void MemoryModel::add_initial_pointer(Instruction& reader, Memory& memory, Range bytes) {
  for (const Memory::Cell& cell : memory.cells)
    if (cell.is_initial && cell.bytes == bytes) return;
  Memory* beyond = nullptr;
  int depth = 0;
  for (Memory* ancestor = &memory; ancestor->parent && !beyond; ancestor = ancestor->parent) {
    if (ancestor->first_reader == &reader) beyond = ancestor;
    if (++depth == kLongestPointerChain) beyond = &memory;
  }
  if (!beyond) {
    beyond = create(memory.kind == Memory::kGlobal ? Memory::kPassive : memory.kind, memory.origin);
    beyond->parent = &memory;
    beyond->first_reader = &reader;
  }
  memory.cells.push_back({bytes, nullptr, {{{beyond, {0, 0}}}}, true});
  has_changed = true;
}

Facts MemoryModel::read(Instruction& reader, const Facts& pointer, Range bytes, bool wants_pointer) {
  Facts found;
  for (const Target& target : pointer.targets) {
    Memory& memory = *target.memory;
    const Range touched = target.offsets + bytes;
    if (wants_pointer && comes_from_outside(memory)) add_initial_pointer(reader, memory, touched);
    if (holds_real(reader.getType()) && !is_contained(memory.bytes_read_as_reals, touched))
      memory.bytes_read_as_reals.push_back(touched);
    note_type(reader, memory);
    found.is_active |= memory.kind == Memory::kShadowed;
    for (const Memory::Cell& cell : memory.cells)
      if (cell.bytes.overlaps(touched) && !are_different_members(cell.type, type_of(reader))) found.absorb(cell.facts);
  }
  return found;
}

void MemoryModel::write(Instruction& writer, const Facts& pointer, Range bytes, const Facts& value) {
  for (const Target& target : pointer.targets) {
    note_type(writer, *target.memory);
    store(writer, *target.memory, target.offsets + bytes, type_of(writer), value);
  }
}

void MemoryModel::store(Instruction& writer, Memory& memory, Range bytes, MDNode* type, Facts value) {
  if (memory.kind == Memory::kIgnored) return;
  if (memory.kind == Memory::kShadowed) {
    if (value.lost_at) loss.absorb(value);
    value = value.only_targets();
  }
  if (memory.kind == Memory::kPassive && value.is_active) {
    value.is_active = false;
    value.absorb({{}, false, false, &writer, &memory});
  }
  if (value.targets.empty() && !value.is_active && !value.lost_at) return;
  // Behind a pointer in passive memory, Enzyme finds no shadow either.
  if (memory.kind == Memory::kPassive)
    for (const Target& target : value.targets)
      if (target.memory->leads_to_derivatives()) {
        if (!without_shadow_.count(&writer)) without_shadow_[&writer] = create(Memory::kPassive, memory.origin);
        without_shadow_[&writer]->cells = {{Range(), nullptr, {{}, false, false, &writer, &memory}}};
        value.targets.push_back({without_shadow_[&writer], Range()});
        break;
      }
  for (Memory::Cell& cell : memory.cells)
    if (cell.bytes == bytes && cell.type == type && !cell.is_initial) {
      has_changed |= cell.facts.absorb(value);
      return;
    }
  memory.cells.push_back({bytes, type, value});
  has_changed = true;
}

void MemoryModel::copy(Instruction& copier, const Facts& to, const Facts& from, Range bytes) {
  for (const Target& one : to.targets)
    for (const Target& other : from.targets) {
      one.memory->copies.insert(other.memory);
      other.memory->copies.insert(one.memory);
    }
  std::vector<Range> pieces{bytes};
  if (bytes.last < kLargestStruct) {
    pieces.clear();
    for (int64_t start = 0; start <= bytes.last; start += kPointerSize)
      pieces.push_back({start, std::min(start + kPointerSize - 1, bytes.last)});
  }
  for (Range piece : pieces) {
    Facts content = read(copier, from, piece, true);
    content.was_copied = !content.targets.empty();
    write(copier, to, piece, content);
  }
}

}  // namespace guard
