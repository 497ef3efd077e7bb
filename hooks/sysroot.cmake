# CMake reads this in every build on the prebuilt base. The compiler there sees only its own system root, so CMake
# must not find the host's headers and libraries either. Programs are still found through PATH.
list(APPEND CMAKE_SYSTEM_IGNORE_PREFIX_PATH / /usr /usr/local /usr/X11R6 /usr/pkg /opt)
list(APPEND CMAKE_SYSTEM_IGNORE_PATH /usr/include /usr/include/X11 /usr/lib/X11)
list(APPEND CMAKE_SYSTEM_INCLUDE_PATH "$ENV{ARCHSTACK_SYSROOT}/usr/include")
list(APPEND CMAKE_SYSTEM_LIBRARY_PATH "$ENV{ARCHSTACK_SYSROOT}/usr/lib64")
