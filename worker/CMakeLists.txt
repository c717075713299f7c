add_subdirectory(engine)
add_subdirectory(journal)
add_subdirectory(config)
add_subdirectory(runtime)
