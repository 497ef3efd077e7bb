// It reads a member of HIP's structure under the name that it had before ROCm 6.
inline int kind_of_memory(hipPointerAttribute_t a) { return a.memoryType; }
