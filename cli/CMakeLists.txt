file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(drover ${sources})
set_target_properties(drover PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(drover PRIVATE drover_kafka drover_schemas drover_client
                      $<TARGET_NAME_IF_EXISTS:drover_worker>)
