drover_unit_tests(drover_providers)
target_link_options(test_spread PRIVATE -Wl,--wrap=clock_mono_ms)
target_link_options(test_sim PRIVATE -Wl,--wrap=clock_wall_ms)
