/* A credential from the configuration. One that comes from ${file:PATH} follows the file as it changes. Thread-safe. */
#pragma once

#include "common/error.h"

struct secret;

/* Expands ${NAME} and ${file:PATH}; $${ gives a literal ${. The caller frees *out. */
int expand_text(const char *text, char **out, struct error *err);

int secret_new(const char *text, struct secret **out, struct error *err);
/* The present value, which the caller frees; NULL for a NULL secret. While its file is unreadable, the last value. */
char *secret_get(struct secret *secret);
void secret_free(struct secret *secret);
