/* Composes what cloud-init reads at first boot: the user's own user data, untouched, beside ours. The same input always
 * gives the same bytes. docs/user-data.md describes the result. */
#pragma once

#include "common/buffer.h"
#include "providers/provider.h"

struct user_data_input {
    const json_t *request;      /* Its user_data, ssh_keys and state_url are read. */
    const json_t *tools;        /* From tools_choose; or NULL. */
    const json_t *cloud_config; /* An object of further cloud-config keys from the provider; or NULL. */
    size_t limit;               /* The most bytes that the cloud takes, before base64; 0 for no limit. */
    bool may_gzip;              /* The cloud passes binary user data on. It is used only to get under the limit. */
};

/* Sets the plan's user_data, in base64, if there is anything to say, and its agent_version, if there are tools. Over
 * the limit is a permanent too-large. */
int user_data_plan(const struct user_data_input *input, json_t *plan, struct error *err);
