# A project of its own, which builds against an installed tilec:
#
#   cmake -S examples/cmake -B build-example -DCMAKE_PREFIX_PATH=PREFIX
#   cmake --build build-example

cmake_minimum_required(VERSION 3.18)
project(example LANGUAGES CXX)

find_package(tilec 0.1 REQUIRED COMPONENTS runtime)

# This program takes only .tilebin files.
add_executable(signature Signature.cpp)
target_compile_features(signature PRIVATE cxx_std_20)
target_link_libraries(signature PRIVATE tilec::runtime)

if(TARGET tilec::jit)
  # This one compiles source as it runs.
  add_executable(jit ../Jit.cpp)
  target_compile_features(jit PRIVATE cxx_std_20)
  target_link_libraries(jit PRIVATE tilec::jit)

  set(source ${CMAKE_CURRENT_SOURCE_DIR}/../softmax.tile)
  add_custom_command(OUTPUT softmax.tilebin COMMAND tilec::tilec ${source} T=f16 C=128 DEPENDS ${source})
  add_custom_target(kernels ALL DEPENDS softmax.tilebin)
endif()
