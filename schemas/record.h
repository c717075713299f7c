/* What reading a Kafka record shares with reading a file. */
#pragma once

#include "schemas/request.h"

#define RECORD_NOT_AN_OBJECT "a request must be a JSON object"
#define RECORD_BROKEN "invalid JSON"

/* Where JSON is broken, counting from 1. The line is 0 if it is not. */
struct record_break {
    int line;
    int column;
};

/* request_read, but for broken JSON the message is only the cause, and *at says where. */
int record_read(const struct request_record *record, json_t **request, struct record_break *at, struct error *err);
/* A new object of those fields of an invalid request that tell its sender which it was. */
json_t *record_identity(const json_t *input);
