#ifdef REAL_LLVM
#include <llvm/TableGen/Record.h>
int main() { return static_cast<int>(llvm::RecordKeeper().getDefs().size()); }
#else
int main() {}
#endif
