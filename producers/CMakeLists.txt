add_subdirectory(libdrover)

# Built here as well, so that the compiler and the linters see it.
add_executable(example_provision examples/c/provision.c)
target_link_libraries(example_provision PRIVATE drover_shared)
target_include_directories(example_provision PRIVATE libdrover)
