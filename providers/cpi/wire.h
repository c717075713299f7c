/* One call of a CPI, from a job to a reply. Both are JSON, since they pass between the worker and its runner.
 *
 * job    program, environment   what to run
 *        request                what it reads
 *        secrets                any JSON, whose strings are taken out of what the CPI says
 *        stemcell               only for create_stemcell: see stemcell.h
 *
 * reply  method, state
 *        result                 if done: checked, and cut down to what drover uses
 *        type, retry            if an error: the CPI's type and ok_to_retry
 *        kind, code             if refused: those of a struct error
 *        message                unless done
 *        log                    the end of a failed CPI's log. It is never published
 *        facts                  what the reply means for an attempt, such as its instance_id */
#pragma once

#include <jansson.h>

#include "common/error.h"

enum cpi_state {
    CPI_PENDING, /* There is no reply yet. */
    CPI_DONE,
    CPI_ERROR,     /* The CPI answered with an error. */
    CPI_UNKNOWN,   /* It ran, and gave no usable answer. */
    CPI_REFUSED,   /* It could not be run. */
    CPI_WITHDRAWN, /* It was not run, and never will be. */
};

/* These return a new reply. */
json_t *cpi_perform(const json_t *job, int64_t deadline_ms);
json_t *cpi_reply_new(const char *method, enum cpi_state state, const char *message);
json_t *cpi_reply_refused(const char *method, const struct error *why);

enum cpi_state cpi_reply_state(const json_t *reply);      /* CPI_PENDING for NULL. */
bool cpi_reply_is(const json_t *reply, const char *type); /* An error of the type Bosh::Clouds::TYPE. */
bool cpi_reply_unimplemented(const json_t *reply);
/* Sets err from a reply that is not done. A refusal keeps its own kind. Returns -1. */
int cpi_reply_error(const json_t *reply, enum error_kind kind, struct error *err);
