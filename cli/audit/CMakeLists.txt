drover_library(drover_audit LINK drover_schemas)
# page.c has the assembler include the page's files.
set_source_files_properties(page.c PROPERTIES
    COMPILE_DEFINITIONS PAGE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}"
    OBJECT_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/page.html;${CMAKE_CURRENT_SOURCE_DIR}/page.js")
