# `cmake --install` in two components. `runtime` has the headers, the package
# file and libtilec-runtime.so; `jit` adds libtilec.so and the command.

include(CMakePackageConfigHelpers)
set(package lib/cmake/tilec)

set_target_properties(TileRuntimeShared PROPERTIES EXPORT_NAME runtime)
set_target_properties(TileShared PROPERTIES EXPORT_NAME jit)
install(TARGETS TileRuntimeShared EXPORT runtime LIBRARY DESTINATION lib COMPONENT runtime)
install(TARGETS TileShared tilec EXPORT jit
  LIBRARY DESTINATION lib COMPONENT jit
  RUNTIME DESTINATION bin COMPONENT jit)
install(TARGETS tilec-amdgpu RUNTIME DESTINATION lib COMPONENT jit)
foreach(component runtime jit)
  install(EXPORT ${component} NAMESPACE tilec:: FILE tilec-${component}.cmake
    DESTINATION ${package} COMPONENT ${component})
endforeach()

install(DIRECTORY include/tilec DESTINATION include COMPONENT runtime)
# For programs that have no DLPack of their own.
install(FILES ${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h DESTINATION include/tilec/dlpack COMPONENT runtime)

write_basic_package_version_file(tilecConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tilecConfig.cmake ${PROJECT_BINARY_DIR}/tilecConfigVersion.cmake
  DESTINATION ${package} COMPONENT runtime)
