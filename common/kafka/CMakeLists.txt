drover_library(drover_kafka LINK drover_settings PkgConfig::RDKAFKA)
