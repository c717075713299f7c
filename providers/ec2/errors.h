/* What AWS's refusals mean. The code decides before the status: no capacity comes as a 500, and throttling as a 400. */
#pragma once

#include "providers/shared/http.h"

/* Sets call->error from a failing reply. Returns -1. */
int aws_fail(struct call *call, const char *action, const struct http_request *request, const struct http_reply *reply);
/* Whether fresher credentials could get past that code. */
bool aws_wants_new_credentials(const char *code);
