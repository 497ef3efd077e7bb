// LLVM's headers, and small questions about its instructions that the whole guard asks.
#pragma once

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/Triple.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <string>
#include <vector>

namespace guard {
using namespace llvm;

// Returns the function that a call names, or null if the call is indirect.
Function* callee_of(const CallBase& call);

// Returns the name of the function that an instruction calls, or nothing.
StringRef called_name(const Instruction& instruction);

// Returns the body of the parallel region that a call starts, or null.
Function* parallel_region_of(const CallBase& call);

// Return lists that stay valid while their members are replaced one by one.
std::vector<CallBase*> calls_in(Function& function);
std::vector<CallBase*> calls_in(Module& module);

// Returns `start` and all functions that it calls by name, directly or through others.
SetVector<Function*> called_from(Function& start);

// Returns the first instruction that fits, in a function or in one that it calls, or null.
Instruction* find_below(Function& function, function_ref<bool(Instruction&)> fits);

bool has_custom_rule(const Function& function);

// Replaces a call, and the uses of its result.
void replace_call(CallBase& call, Value* result = nullptr);

bool allocates(const Function& function);
CallInst* call_malloc(IRBuilder<>& builder, Value* size);
void call_free(IRBuilder<>& builder, Value* memory);

// Returns whether a value of this type holds a floating-point number, or a pointer.
bool holds_real(Type* type);
bool holds_pointer(Type* type);

// Returns the type, such as "double", that Clang has labelled a load or a store with. It is nothing for any bytes.
StringRef accessed_type_name(const Instruction& access);

// Returns whether two accesses, by their tags for type-based alias analysis, are to different members of one kind of
// struct. They are then apart, wherever in an array each struct lies.
bool are_different_members(const MDNode* one, const MDNode* other);

bool contains_any(StringRef text, ArrayRef<StringRef> parts);
bool is_for_gpu(const Module& module);

// Tells Enzyme that a function has no derivative, and frees nothing that the reverse pass could need.
void mark_inactive(Function& function);
void mark_inactive(CallBase& call);
void mark_inactive(GlobalVariable& variable);

}  // namespace guard
