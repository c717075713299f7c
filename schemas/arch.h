/* Processor architectures, by their Debian names. */
#pragma once

#define ARCH_DEFAULT "amd64"
#define ARCH_NAMES "amd64, arm64, ppc64el, s390x or riscv64"

/* The static Debian name for that name or a kernel's (x86_64, aarch64, ppc64le), in any letter case. NULL if the name
 * is unknown or NULL. */
const char *arch_parse(const char *name);
/* The kernel's name, as `uname -m` prints it, for any name that arch_parse takes; or NULL. */
const char *arch_kernel_name(const char *name);
