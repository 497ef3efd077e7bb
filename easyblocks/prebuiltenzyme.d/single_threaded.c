/* From version 2.32, glibc has this flag, by which C++ code skips atomic operations while there is one thread.
   The loader takes glibc's where there is one. Elsewhere this one says "there may be more", which is always safe. */
char __libc_single_threaded = 0;
