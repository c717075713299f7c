include(GNUInstallDirs)

set(manual ${CMAKE_CURRENT_BINARY_DIR}/drover.1.gz)
set(completion ${CMAKE_CURRENT_BINARY_DIR}/drover.bash)
add_custom_command(OUTPUT ${manual} ${completion} DEPENDS drover
    COMMAND drover generate man > drover.1
    COMMAND gzip -9nf drover.1
    COMMAND drover generate bash > drover.bash)
add_custom_target(drover_manual ALL DEPENDS ${manual} ${completion})

install(TARGETS drover)
install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME drover)
install(FILES systemd/drover.service DESTINATION lib/systemd/system)
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME drover.conf)
install(FILES drover.conf prometheus/alerts.yml grafana/dashboard.json DESTINATION ${CMAKE_INSTALL_DATADIR}/drover)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
# What the manual links to, at the same relative paths.
foreach(folder deploy schemas producers/examples)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/${folder}/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/${folder}
        USE_SOURCE_PERMISSIONS REGEX "/(debian|__pycache__|deploy/CMakeLists.txt|schemas/CMakeLists.txt)$" EXCLUDE
        REGEX "/schemas/[^/]*[.][ch]$" EXCLUDE)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The drover project" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION "A pool of workers that runs provisioning requests from Apache Kafka on a cloud,
with its command-line client and C library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Its symbols alone would allow an older one than the journal was tested on.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "librdkafka1 (>= 2.0.2)")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst
    ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm)
include(CPack)
