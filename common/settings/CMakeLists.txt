drover_library(drover_settings LINK drover_common PkgConfig::CONFIG)
