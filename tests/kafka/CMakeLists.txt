# What the journal assumes of the broker and of librdkafka. Needs DROVER_BROKERS: run it under scripts/kafka.
add_executable(kafka_rules rules.c scene.c)
target_include_directories(kafka_rules PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kafka_rules PRIVATE PkgConfig::RDKAFKA PkgConfig::CMOCKA)
add_test(NAME kafka_rules COMMAND kafka_rules)
set_tests_properties(kafka_rules PROPERTIES LABELS kafka TIMEOUT 300)
