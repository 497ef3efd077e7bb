#define DATA_DIR          "../data/bm1"
