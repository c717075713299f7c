/* librdkafka's mock cluster, as the broker of `drover dev`. It has no isolation, fencing or compaction. */
#pragma once

#include "common/kafka/client.h"

struct embedded;

/* Starts it on loopback with every topic that the settings name, and points the settings at it. */
int embedded_start(struct kafka_settings *kafka, int partitions, struct embedded **out, struct error *err);
void embedded_stop(struct embedded *embedded);
