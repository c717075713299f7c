/* Versions of the agent binary ("tools"), numbered as Juju numbers them. */
#pragma once

#include <stdbool.h>

#include "common/error.h"
#include "schemas/base.h"

enum { VERSION_TAG_SIZE = 16, VERSION_TEXT_SIZE = 64 };

/* 1.2.3, 1.2.3.4, 1.2-beta3 or 1.2-beta3.4 */
struct version {
    int major;
    int minor;
    char tag[VERSION_TAG_SIZE]; /* "" for a release. */
    int patch;
    int build;
};

/* NUMBER-RELEASE-ARCH: 3.6.3-ubuntu-amd64 or 1.18.2-trusty-amd64 */
struct binary_version {
    struct version number;
    char release[BASE_PART_SIZE]; /* An os or a series, in lower case: see base_has_release. */
    const char *arch;             /* As arch_parse gives it. */
};

/* What a request's agent_version asks for: one number, or any of a major.minor line. */
struct version_filter {
    struct version number;
    bool whole_line;
};

int version_parse(const char *text, struct version *out, struct error *err);
/* Below, at or above 0 as a is older than, the same as or newer than b. A tagged version comes before its release. */
int version_compare(const struct version *a, const struct version *b);
const char *version_format(const struct version *version, char out[VERSION_TEXT_SIZE]); /* Returns out. */

int version_parse_binary(const char *text, struct binary_version *out, struct error *err);

int version_parse_filter(const char *text, struct version_filter *out, struct error *err);
bool version_matches(const struct version_filter *filter, const struct version *version);
