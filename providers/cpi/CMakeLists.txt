pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET GLOBAL libarchive)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)
drover_library(drover_provider_cpi LINK drover_providers_shared PkgConfig::ARCHIVE PkgConfig::YAML PkgConfig::CRYPTO)
