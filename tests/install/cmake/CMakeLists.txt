cmake_minimum_required(VERSION 3.20)
project(example C CXX)
find_package(hipstate 0.1 REQUIRED)
enable_testing()

# With CXX=hipcc, this is compiled as HIP.
add_executable(saxpy saxpy.cpp)
add_test(NAME saxpy COMMAND hipstate::command run $<TARGET_FILE:saxpy>)

add_executable(client client.c)
target_link_libraries(client hipstate::hipstate)
add_test(NAME client COMMAND client ${CMAKE_SOURCE_DIR}/triple.hipfb)

set_tests_properties(saxpy client PROPERTIES PASS_REGULAR_EXPRESSION PASS)
