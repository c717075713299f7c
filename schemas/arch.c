#include "schemas/arch.h"

#include <strings.h>

#include "common/memory.h"

static const struct arch {
    const char *name;
    const char *kernel;
} arches[] = {
    {"amd64", "x86_64"}, {"arm64", "aarch64"}, {"ppc64el", "ppc64le"}, {"s390x", "s390x"}, {"riscv64", "riscv64"},
};

static const struct arch *find(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(arches); i++)
        if (strcasecmp(name, arches[i].name) == 0 || strcasecmp(name, arches[i].kernel) == 0)
            return &arches[i];
    return NULL;
}

const char *arch_parse(const char *name)
{
    const struct arch *arch = find(name);
    return arch ? arch->name : NULL;
}

const char *arch_kernel_name(const char *name)
{
    const struct arch *arch = find(name);
    return arch ? arch->kernel : NULL;
}
