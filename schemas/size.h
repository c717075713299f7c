/* Sizes of memory and disks. */
#pragma once

#include <stdint.h>

#include "common/error.h"

#define MIB_BYTES (INT64_C(1) << 20)
#define GIB_BYTES (INT64_C(1) << 30)

enum { SIZE_TEXT_SIZE = 24 };

enum size_kind {
    SIZE_MEMORY,    /* Every unit is binary, and a bare number is MiB. */
    SIZE_ROOT_DISK, /* GB and TB are decimal, as on a disk's label, and a bare number is MiB. */
    SIZE_VOLUME,    /* GB and TB are decimal, and a bare number is refused. */
};

/* Reads "4G", "4g", "4GB", "1.5 GiB" or "4Gi", with units from B to P, up to 1024P. Rounds up to whole bytes. */
int size_parse(const char *text, enum size_kind kind, int64_t *bytes, struct error *err);
/* Writes the shortest exact form for a disk, such as "200G" or "500GB". Returns out. */
const char *size_format(int64_t bytes, char out[SIZE_TEXT_SIZE]);
/* How many units of unit_bytes it takes to hold that many bytes. */
int64_t size_in_units(int64_t bytes, int64_t unit_bytes);
