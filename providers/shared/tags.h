/* The labels on an instance. Each function returns a new flat object of strings. */
#pragma once

#include "providers/provider.h"

/* What an instance carries from birth: the marker and the request's tags. */
json_t *tags_for_instance(const struct attempt *attempt);
/* The marker among an instance's tags. */
json_t *tags_marker(const json_t *tags);
/* Those of wanted that present lacks or has with another value. */
json_t *tags_missing(const json_t *wanted, const json_t *present);
