/* libbfd.a was compiled for programs, and reaches these two variables of glibc in a way that no shared library can.
   The shared library therefore gets variables of its own, which point to the same streams. */
extern struct stream _IO_2_1_stdout_, _IO_2_1_stderr_;

__attribute__((visibility("hidden"))) struct stream *stdout = &_IO_2_1_stdout_, *stderr = &_IO_2_1_stderr_;
