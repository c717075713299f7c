add_subdirectory(shared)

# Every other folder with a CMakeLists.txt is a cloud, and makes a target named drover_provider_FOLDER.
drover_library(drover_providers LINK drover_providers_shared)
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
    get_filename_component(path ${list} DIRECTORY)
    get_filename_component(folder ${path} NAME)
    if(NOT folder STREQUAL "shared")
        add_subdirectory(${folder})
        target_link_libraries(drover_providers PUBLIC drover_provider_${folder})
    endif()
endforeach()
