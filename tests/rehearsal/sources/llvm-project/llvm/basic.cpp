int clang_basic() { return 15; }
