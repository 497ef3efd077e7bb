// Enzyme has to know which bytes are real numbers. It often cannot tell, and takes a copy or a fill of unknown length
// to be all of its first byte's type. The guard tells it what the program's own types say.
#pragma once

#include "data_flow.h"

namespace guard {

// Returns the types with which the code reads and writes the memory behind these pointers, or else its copies.
SetVector<Type*> types_used_in(ArrayRef<Value*> pointers, DataFlow& flow);

// Labels a copy or a fill as all of one type. Null stands for integers.
void label(MemIntrinsic& call, Type* type);

// Labels loads and stores with the type of their bytes. Clang labels none without optimisation, and the optimiser turns
// a short memcpy into an unlabelled move of an integer.
void label_accesses(DataFlow& flow);

// Splits each memcpy and memset of memory with derivatives into pieces of one type, and labels those.
void label_copies(DataFlow& flow);

}  // namespace guard
