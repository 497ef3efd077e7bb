# This file lies in a compiler's system root. That compiler sees none of the host's headers and libraries, so CMake and
# pkg-config must not find them either. Programs are still found through PATH.
list(APPEND CMAKE_SYSTEM_IGNORE_PREFIX_PATH / /usr /usr/local /usr/X11R6 /usr/pkg /opt)
list(APPEND CMAKE_SYSTEM_IGNORE_PATH /usr/include /usr/include/X11 /usr/lib/X11 /usr/local/include /usr/local/lib)
list(APPEND CMAKE_SYSTEM_INCLUDE_PATH "${CMAKE_CURRENT_LIST_DIR}/usr/include")
list(APPEND CMAKE_SYSTEM_LIBRARY_PATH "${CMAKE_CURRENT_LIST_DIR}/usr/lib64")
if(NOT DEFINED ENV{PKG_CONFIG_LIBDIR})
  set(ENV{PKG_CONFIG_LIBDIR} "${CMAKE_CURRENT_LIST_DIR}/usr/lib64/pkgconfig")
endif()
