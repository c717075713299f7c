/* Stemcell tarballs, as the runner handles them. */
#pragma once

#include <jansson.h>

#include "common/error.h"

/* job.stemcell is {"url", "sha256", "formats"?, "max_mib"}. This downloads and checks the tarball, unpacks its image
 * into dir, and fills in the arguments of job.request. *summary is what a user should know of the manifest. The caller
 * removes SPOOL_TARBALL and SPOOL_IMAGE, even after a failure. */
int cpi_stemcell_prepare(json_t *job, int dir, json_t **summary, struct error *err);

/* Writes the body at url to fd, if it has that digest and at most limit bytes. */
int cpi_download(const char *url, const char *sha256, int64_t limit, int fd, struct error *err);
/* Reads the YAML of stemcell.MF as an object. Its name and version are strings, however they were written. */
int cpi_manifest_read(const char *text, size_t size, json_t **manifest, struct error *err);
