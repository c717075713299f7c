/* What the readers in this folder share: looking at text, and quoting it in messages. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"
#include "common/text.h"

#define SCAN_DIGITS "0123456789"
#define SCAN_LOWER "abcdefghijklmnopqrstuvwxyz"
#define SCAN_SPACE " \t\r\n"

/* A sender's text for a message: in quotes, shortened, with control characters replaced. It lasts for the enclosing
 * block. */
enum { QUOTED_SIZE = 80 };
#define QUOTED(text) scan_quote(text, (char[QUOTED_SIZE]){0})
const char *scan_quote(const char *text, char out[QUOTED_SIZE]);

/* The entry of a NULL-ended list that equals text in any letter case, or NULL. */
const char *scan_choice(const char *text, const char *const *choices);
/* Sets `unknown KIND "word"`, with the nearest known name if there is one. Returns -1. */
int scan_unknown(struct error *err, const char *kind, const struct nearest *nearest);

bool scan_has_control(const char *text);
