# find_package(hipstate) gives the library hipstate::hipstate and the command hipstate::command:
#   add_test(NAME saxpy COMMAND hipstate::command run $<TARGET_FILE:saxpy>)
get_filename_component(_hipstate_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET hipstate::hipstate)
  add_library(hipstate::hipstate SHARED IMPORTED)
  set_target_properties(hipstate::hipstate PROPERTIES
    IMPORTED_LOCATION "${_hipstate_prefix}/lib/libhipstate.so.0"
    IMPORTED_SONAME libhipstate.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_hipstate_prefix}/include")
  add_executable(hipstate::command IMPORTED)
  set_target_properties(hipstate::command PROPERTIES
    IMPORTED_LOCATION "${_hipstate_prefix}/bin/hipstate")
endif()
unset(_hipstate_prefix)
