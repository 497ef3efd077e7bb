#include "byte_types.h"

#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "messages.h"

namespace guard {
namespace {

constexpr size_t kMostPieces = 64;

// A stretch of one type, which is null for integers and padding.
struct Piece {
  uint64_t start, end;
  Type* type;
};

// The memory is an array of `type`, and the pointer leads to `offset` in it.
struct View {
  Type* type = nullptr;
  int64_t offset = 0;
};

Type* without_arrays(Type* type) {
  while (type->isArrayTy() || type->isVectorTy()) type = type->getContainedType(0);
  return type;
}

// Returns false if the type does not say what all its bytes are, as a union or a buffer of bytes.
bool add_pieces(Type* type, uint64_t start, const DataLayout& layout, std::vector<Piece>& pieces) {
  const uint64_t size = layout.getTypeAllocSize(type);
  Type* element = without_arrays(type);
  if (auto* record = dyn_cast<StructType>(element)) {
    if (record->hasName() && record->getName().startswith("union.")) return false;
    for (uint64_t at = start; at < start + size; at += layout.getTypeAllocSize(record)) {
      for (unsigned member = 0; member < record->getNumElements(); ++member)
        if (!add_pieces(record->getElementType(member), at + layout.getStructLayout(record)->getElementOffset(member),
                        layout, pieces))
          return false;
      if (pieces.size() > kMostPieces) return false;
    }
    return true;
  }
  if (element->isIntegerTy(8) && size >= 8) return false;
  if (element->isIntegerTy()) return true;
  if (!pieces.empty() && pieces.back().end == start && pieces.back().type == element)
    pieces.back().end += size;
  else
    pieces.push_back({start, start + size, element});
  return true;
}

// Returns the pieces of one element, with no gaps between them, or nothing if they are not known.
std::vector<Piece> pieces_of(Type* type, const DataLayout& layout) {
  std::vector<Piece> known, all;
  if (!type || !(holds_real(type) || holds_pointer(type)) || !add_pieces(type, 0, layout, known)) return {};
  uint64_t end = 0;
  for (const Piece& piece : known) {
    if (end < piece.start) all.push_back({end, piece.start, nullptr});
    all.push_back(piece);
    end = piece.end;
  }
  if (end < layout.getTypeAllocSize(type)) all.push_back({end, layout.getTypeAllocSize(type), nullptr});
  return all;
}

// Returns the largest type that the pointer is known to lie in.
View view_of(Value* pointer, const DataLayout& layout) {
  View view;
  for (int64_t offset = 0;;) {
    if (auto* type = cast<PointerType>(pointer->getType()); !type->isOpaque()) {
      Type* element = without_arrays(type->getNonOpaquePointerElementType());
      // What lies beyond a struct may be the rest of an array of them, or else data that follows a header.
      const bool is_within = element->isSized() && uint64_t(offset) < layout.getTypeAllocSize(element);
      if (holds_real(element) && (is_within || !view.type)) view = {element, offset};
      if (element->isStructTy() && holds_pointer(element) && is_within && (!view.type || !holds_real(view.type)))
        view = {element, offset};
    }
    if (auto* conversion = dyn_cast<BitCastOperator>(pointer)) {
      pointer = conversion->getOperand(0);
      continue;
    }
    auto* address = dyn_cast<GEPOperator>(pointer);
    if (!address) return view;
    if (APInt distance(64, 0); address->accumulateConstantOffset(layout, distance)) {
      offset += distance.getSExtValue();
      pointer = address->getPointerOperand();
      continue;
    }
    // Only what follows the last index that varies is known.
    View inner;
    for (auto step = gep_type_begin(address); step != gep_type_end(address); ++step) {
      const auto* index = dyn_cast<ConstantInt>(step.getOperand());
      if (!index)
        inner = {without_arrays(step.getIndexedType()), offset};
      else if (StructType* record = step.getStructTypeOrNull())
        inner.offset += layout.getStructLayout(record)->getElementOffset(index->getZExtValue());
      else
        inner.offset += index->getSExtValue() * layout.getTypeAllocSize(step.getIndexedType());
    }
    return holds_real(inner.type) ? inner : view;
  }
}

StringRef enzymes_name_for(Type* type) {
  if (!type) return "Integer";
  if (type->isPointerTy()) return "Pointer";
  if (type->isDoubleTy()) return "Float@double";
  return type->isFloatTy() ? "Float@float" : "Float@fp80";
}

// Does the part of the work that lies between `start` and `end`, if any does.
void add_part(IRBuilder<>& builder, MemIntrinsic& whole, Value* start, Value* end, Type* type) {
  const auto clamped = [&](Value* place) {
    place = builder.CreateSelect(builder.CreateICmpSLT(place, whole.getLength()), place, whole.getLength());
    return builder.CreateSelect(builder.CreateICmpSLT(place, builder.getInt64(0)), builder.getInt64(0), place);
  };
  start = clamped(start);
  Value* length = builder.CreateSub(clamped(end), start);
  if (length == builder.getInt64(0)) return;
  Value* to = builder.CreateInBoundsGEP(builder.getInt8Ty(), whole.getRawDest(), start);
  CallInst* part;
  if (auto* copy = dyn_cast<MemTransferInst>(&whole)) {
    Value* from = builder.CreateInBoundsGEP(builder.getInt8Ty(), copy->getRawSource(), start);
    part = builder.CreateMemCpy(to, Align(1), from, Align(1), length);
  } else {
    part = builder.CreateMemSet(to, cast<MemSetInst>(whole).getValue(), length, Align(1));
  }
  label(cast<MemIntrinsic>(*part), type);
}

void split(MemIntrinsic& whole, ArrayRef<Piece> pieces, int64_t offset) {
  const int64_t size = pieces.back().end, first = -((offset % size + size) % size);
  IRBuilder<> builder(&whole);
  const auto add_element = [&](Value* start) {
    for (const Piece& piece : pieces)
      add_part(builder, whole, builder.CreateAdd(start, builder.getInt64(piece.start)),
               builder.CreateAdd(start, builder.getInt64(piece.end)), piece.type);
  };
  if (const auto* length = dyn_cast<ConstantInt>(whole.getLength()); length && length->getSExtValue() <= first + size) {
    add_element(builder.getInt64(first));
  } else {
    BasicBlock* before = whole.getParent();
    BasicBlock* body = SplitBlock(before, &whole);
    BasicBlock* after = SplitBlock(body, &whole);
    body->getTerminator()->eraseFromParent();
    builder.SetInsertPoint(body);
    PHINode* start = builder.CreatePHI(builder.getInt64Ty(), 2);
    add_element(start);
    Value* next = builder.CreateNSWAdd(start, builder.getInt64(size));
    builder.CreateCondBr(builder.CreateICmpSLT(next, whole.getLength()), body, after);
    start->addIncoming(builder.getInt64(first), before);
    start->addIncoming(next, body);
  }
  whole.eraseFromParent();
}

// Returns the struct of which raw memory, as from malloc, is an array, if the code uses it as just one.
View view_of_raw(ArrayRef<Value*> pointers, DataFlow& flow) {
  View view;
  for (Value* pointer : pointers)
    for (const Target& target : flow.facts_of(pointer).targets)
      for (Type* record : target.memory->records) {
        if (view.type && view.type != record) return {};
        view = {record, target.offsets.is_exact() ? target.offsets.first : view.offset};
      }
  return view;
}

// Returns C's name for what a load or a store moves, or nothing if that is not known.
StringRef name_of_content(Instruction& access, DataFlow& flow) {
  const DataLayout& layout = access.getModule()->getDataLayout();
  Type* type = getLoadStoreType(&access)->getScalarType();
  Value* pointer = getLoadStorePointerOperand(&access);
  if (type->isIntegerTy() && type->getIntegerBitWidth() >= 32 && flow.carries_derivatives(pointer)) {
    View view = view_of(pointer, layout);
    if (const SetVector<Type*> used = types_used_in(pointer, flow); !view.type && used.size() == 1) view.type = used[0];
    const std::vector<Piece> pieces = pieces_of(view.type, layout);
    if (pieces.empty() || view.offset < 0) return "";
    const uint64_t start = view.offset % pieces.back().end,
                   end = start + layout.getTypeStoreSize(getLoadStoreType(&access));
    const Piece& piece = *find_if(pieces, [&](const Piece& each) { return start < each.end; });
    if (end > piece.end && pieces.size() > 1) return "";
    if (!piece.type) return "long";
    type = piece.type;
  }
  if (type->isDoubleTy()) return "double";
  return type->isFloatTy() ? "float" : "";
}

void label_copy(MemIntrinsic& call, DataFlow& flow) {
  if (call.hasMetadata("enzyme_truetype")) return;
  const DataLayout& layout = call.getModule()->getDataLayout();
  std::vector<Value*> pointers{call.getRawDest()};
  if (auto* copy = dyn_cast<MemTransferInst>(&call)) pointers.push_back(copy->getRawSource());
  View view;
  for (Value* pointer : pointers)
    if (const View own = view_of(pointer, layout); own.type && (!view.type || own.type->isFloatingPointTy()))
      view = own;
  const SetVector<Type*> used = types_used_in(pointers, flow);
  if (!view.type) view = used.size() == 1 ? View{used[0]} : view_of_raw(pointers, flow);
  const std::vector<Piece> pieces = pieces_of(view.type, layout);
  if (pieces.size() == 1) return label(call, pieces[0].type);
  if (!pieces.empty() && call.getLength()->getType()->isIntegerTy(64)) return split(call, pieces, view.offset);
  // A table of pointers that is cleared, as a hash table's buckets are, is Enzyme's to judge.
  if (isa<MemSetInst>(call) && any_of(used, holds_pointer)) return;
  if (!isa<Constant>(call.getLength()) && used.size() > 1 && any_of(used, holds_real))
    refuse(call, {"it cannot tell which of these bytes are real numbers",
                  "Copy or set them one by one, with their own type"});
}

}  // namespace

SetVector<Type*> types_used_in(ArrayRef<Value*> pointers, DataFlow& flow) {
  SetVector<const Memory*> memories;
  for (Value* pointer : pointers)
    for (const Target& target : flow.facts_of(pointer).targets) memories.insert(target.memory);
  SetVector<Type*> types;
  for (size_t next = 0; next < memories.size(); ++next) {
    for (Type* type : memories[next]->types_used) types.insert(without_arrays(type));
    if (types.empty()) memories.set_union(memories[next]->copies);
  }
  return types;
}

void label(MemIntrinsic& call, Type* type) {
  LLVMContext& context = call.getContext();
  // When the optimiser splits a struct, it leaves each part with the description of the whole.
  call.setMetadata(LLVMContext::MD_tbaa_struct, nullptr);
  Metadata* from_start = ConstantAsMetadata::get(ConstantInt::get(Type::getInt64Ty(context), 0));
  call.setMetadata("enzyme_truetype",
                   MDNode::get(context, {MDString::get(context, enzymes_name_for(type)), from_start}));
}

void label_accesses(DataFlow& flow) {
  for (Function* function : flow.functions())
    for (Instruction& access : instructions(function)) {
      if (!isa<LoadInst, StoreInst>(access) || !accessed_type_name(access).empty()) continue;
      const StringRef name = name_of_content(access, flow);
      if (name.empty()) continue;
      // With a root of its own, the label tells alias analysis nothing.
      MDBuilder metadata(access.getContext());
      MDNode* scalar = metadata.createTBAAScalarTypeNode(name, metadata.createTBAARoot(("archstack " + name).str()));
      access.setMetadata(LLVMContext::MD_tbaa, metadata.createTBAAStructTagNode(scalar, scalar, 0));
      access.setMetadata(LLVMContext::MD_tbaa_struct, nullptr);
    }
}

void label_copies(DataFlow& flow) {
  for (CallBase* call : flow.calls())
    if (auto* copy = dyn_cast<MemIntrinsic>(call); copy && flow.receives_derivatives(*copy)) label_copy(*copy, flow);
}

}  // namespace guard
