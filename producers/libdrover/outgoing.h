/* The last step before a request is sent. Not installed: the command line uses it to check all before it sends any. */
#pragma once

#include <jansson.h>

#include "common/error.h"

/* Gives a canonical request a random id if it has none, and checks that it is still small enough. */
int outgoing_complete(json_t *request, struct error *err);
