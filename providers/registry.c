#include "providers/provider.h"

/* One line a cloud: X(name) stands for the `name_provider` that providers/name/ defines. */
// clang-format off
#define EACH_PROVIDER(X) \
    X(azure) \
    X(cpi) \
    X(ec2) \
    X(lxd) \
    X(maas) \
    X(openstack) \
    X(sim)
// clang-format on

#define DECLARE(name) extern const struct provider name##_provider;
#define LIST(name) &name##_provider,

EACH_PROVIDER(DECLARE)

const struct provider *const providers[] = {EACH_PROVIDER(LIST) NULL};
