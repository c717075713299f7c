add_subdirectory(libdrover)
