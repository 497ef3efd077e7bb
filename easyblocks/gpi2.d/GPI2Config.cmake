# For projects that call find_package(GPI2) and bring no finder of their own.
if(NOT TARGET GPI2::GPI2)
  get_filename_component(GPI2_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  find_library(GPI2_LIBRARY GPI2 PATHS "${GPI2_PREFIX}/lib64" NO_DEFAULT_PATH)
  add_library(GPI2::GPI2 INTERFACE IMPORTED GLOBAL)
  set_target_properties(GPI2::GPI2 PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${GPI2_PREFIX}/include"
    INTERFACE_LINK_LIBRARIES "${GPI2_LIBRARY};-pthread")
endif()
