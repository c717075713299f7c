/* The lists of a configuration. Each function gives a new array, or NULL if the setting is NULL. */
#pragma once

#include "common/settings/settings.h"

int tools_load(const config_setting_t *list, json_t **tools, struct error *err);
int images_load(const config_setting_t *list, json_t **images, struct error *err);
