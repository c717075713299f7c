pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
drover_library(drover_provider_openstack LINK drover_providers_shared PkgConfig::YAML)
