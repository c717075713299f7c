# `scripts/test fuzz` builds this with clang. Other builds only compile it, so that it keeps up with the product.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fuzz_targets OBJECT ${sources})
target_link_libraries(fuzz_targets PUBLIC drover_worker)

if(DROVER_SANITIZE STREQUAL "fuzzer")
    add_executable(fuzz)
    target_link_libraries(fuzz PRIVATE fuzz_targets)
    target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
    foreach(function clock_mono_ms clock_sleep_ms clock_wall_ms cpi_run file_read http_send log_write random_below)
        target_link_options(fuzz PRIVATE -Wl,--wrap=${function})
    endforeach()
endif()
