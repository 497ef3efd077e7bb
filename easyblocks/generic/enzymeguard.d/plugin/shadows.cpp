#include "shadows.h"

#include "child_process.h"
#include "messages.h"
#include "runtime.h"

namespace guard {
namespace {

Problem problem_with(const Memory& memory) {
  const std::string stored = "a value with a derivative passes through memory that has none, ";
  const std::string remedy =
      "Pass that memory as an argument with enzyme_dup and a shadow of zeros, or allocate it "
      "inside the differentiated function";
  if (const auto* parameter = dyn_cast<Argument>(memory.origin))
    return {stored + "behind the enzyme_const argument " + std::to_string(parameter->getArgNo() + 1) + " of " +
                source_name(*parameter->getParent()),
            remedy};
  if (const auto* call = dyn_cast<CallBase>(memory.origin); call && callee_of(*call))
    return {stored + "from " + source_name(*callee_of(*call)), remedy};
  return {stored + "behind the global " + source_name(*memory.origin), remedy};
}

// Enzyme expects a shadow to hold zero for each real number, and the original's value for all else. A pointer that
// equals its shadow leads to constants.
void reset_shadow(IRBuilder<>& builder, Type* type, Value* shadow, Value* original) {
  const DataLayout& layout = builder.GetInsertBlock()->getModule()->getDataLayout();
  const uint64_t size = layout.getTypeAllocSize(type);
  if (!holds_pointer(type)) {
    builder.CreateMemSet(shadow, builder.getInt8(0), size, MaybeAlign());
  } else if (!holds_real(type)) {
    builder.CreateMemCpy(shadow, MaybeAlign(), original, MaybeAlign(), size);
  } else {
    const unsigned count = type->isStructTy() ? type->getStructNumElements() : type->getArrayNumElements();
    for (unsigned part = 0; part < count; ++part)
      reset_shadow(builder, GetElementPtrInst::getTypeAtIndex(type, part),
                   builder.CreateConstGEP2_32(type, shadow, 0, part),
                   builder.CreateConstGEP2_32(type, original, 0, part));
  }
}

void give_shadow(GlobalVariable& variable, ArrayRef<Request> requests) {
  Type* type = variable.getValueType();
  Module& module = *variable.getParent();
  const bool has_size = type->isSized() && module.getDataLayout().getTypeAllocSize(type) > 0;
  if (!has_size || is_for_gpu(module) || requests[0].has_marker("enzyme_width")) {
    const Problem problem{"the global " + source_name(variable) +
                              " gets derivatives, which needs a known size, a CPU and "
                              "a single direction",
                          "Pass it as an argument"};
    end_child(Outcome::kRefused, message_for(requests[0].function()->front().front(), problem));
  }
  auto* shadow = new GlobalVariable(module, type, false, GlobalValue::InternalLinkage, Constant::getNullValue(type),
                                    variable.getName() + ".shadow", nullptr, variable.getThreadLocalMode());
  shadow->setAlignment(module.getDataLayout().getPreferredAlign(&variable));
  variable.setMetadata("enzyme_shadow", MDTuple::get(module.getContext(), {ConstantAsMetadata::get(shadow)}));
  for (const Request& request : requests) {
    IRBuilder<> builder(&request.call());
    reset_shadow(builder, type, shadow, &variable);
  }
}

bool is_set_by_the_code(const Memory& memory, Range bytes) {
  for (const Memory::Cell& cell : memory.cells)
    if (!cell.is_initial && cell.bytes.overlaps(bytes)) return true;
  return false;
}

// Returns the bytes of a global at an offset.
Value* address_in(IRBuilder<>& builder, Value& global, int64_t offset) {
  return builder.CreateConstGEP1_64(builder.getInt8Ty(), builder.CreatePointerCast(&global, builder.getInt8PtrTy()),
                                    offset);
}

}  // namespace

void refuse_lost_derivatives(const DataFlow& flow) {
  const Facts& loss = flow.memory().loss;
  if (!loss.lost_at) return;
  if (loss.lost_in) return refuse(*loss.lost_at, problem_with(*loss.lost_in));
  refuse(*loss.lost_at, {"a number with a derivative is written as text or to a file, and this reads one back",
                         "Keep the number in a variable, or read all input before you differentiate"});
}

bool give_globals_shadows(const DataFlow& flow, ArrayRef<Request> requests) {
  bool has_shadows = false;
  for (auto [global, memory] : flow.memory().globals()) {
    auto* variable = dyn_cast<GlobalVariable>(global);
    if (!variable || memory->kind == Memory::kLocal) continue;
    if (!memory->leads_to_derivatives()) {
      mark_inactive(*variable);
      continue;
    }
    has_shadows = true;
    if (memory->kind == Memory::kGlobal) give_shadow(*variable, requests);
  }
  return has_shadows;
}

void check_inputs_against_globals(const DataFlow& flow, const Request& request) {
  Module& module = *request.call().getModule();
  if (is_for_gpu(module)) return;
  IRBuilder<> builder(&request.call());
  for (auto [global, memory] : flow.memory().globals()) {
    if (memory->kind != Memory::kGlobal || !global->getValueType()->isSized()) continue;
    // The first and the last address of what is read through this global.
    std::vector<std::pair<Value*, Value*>> stretches;
    const int64_t size = module.getDataLayout().getTypeAllocSize(global->getValueType());
    for (Range read : memory->bytes_read_as_reals)
      stretches.emplace_back(address_in(builder, *global, std::max<int64_t>(read.first, 0)),
                             address_in(builder, *global, std::min(read.last, size - 1)));
    for (const Memory::Cell& cell : memory->cells) {
      if (!cell.is_initial || cell.bytes.first < 0 || cell.bytes.last >= size) continue;
      if (cell.facts.targets[0].memory->bytes_read_as_reals.empty() || is_set_by_the_code(*memory, cell.bytes))
        continue;
      Value* slot = address_in(builder, *global, cell.bytes.first);
      Value* pointer =
          builder.CreateLoad(slot->getType(), builder.CreatePointerCast(slot, slot->getType()->getPointerTo()));
      stretches.emplace_back(pointer, pointer);
    }
    if (stretches.empty()) continue;
    Value* message = text_constant(
        builder, message_for(request.function()->front().front(),
                             {"an enzyme_dup argument is also read through the global " + source_name(*global),
                              "Read it through the argument alone"}));
    for (const Request::Input& input : request.inputs())
      if (input.value && input.has_derivative && input.value->getType()->isPointerTy())
        for (auto [first, last] : stretches)
          call_runtime(builder, "archstack_require_outside", {input.value, first, last, message});
  }
}

}  // namespace guard
