add_subdirectory(tidy)
add_subdirectory(tilec)
add_subdirectory(tilec-opt)
add_subdirectory(tilec-stubs)
