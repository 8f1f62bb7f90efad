add_subdirectory(tile)
add_subdirectory(diff)
add_subdirectory(tilegpu)
