/* One entry under `clouds`. */
#pragma once

#include "worker/config/config.h"

/* retry is the top-level group of that name, or NULL. Even after a failure the caller calls cloud_free. */
int cloud_load(const config_setting_t *group, const config_setting_t *retry, const struct configuration *config,
               struct cloud *cloud, struct error *err);
void cloud_free(struct cloud *cloud, bool opened);
