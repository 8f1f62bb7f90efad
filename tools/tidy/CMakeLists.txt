# Only tools/lint.py builds it. clang-tidy supplies the symbols that it lacks.
add_library(TileTidyPlugin MODULE EXCLUDE_FROM_ALL SkipSystemHeaders.cpp)
target_include_directories(TileTidyPlugin SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_options(TileTidyPlugin PRIVATE -O0)
set_target_properties(TileTidyPlugin PROPERTIES CXX_VISIBILITY_PRESET default)
