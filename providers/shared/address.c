#include "providers/shared/address.h"

#include <arpa/inet.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

const char *address_scope(const char *address)
{
    uint8_t at[sizeof(struct in6_addr)];

    if (!address)
        return NULL;
    if (inet_pton(AF_INET6, address, at) == 1)
        return (at[0] & 0xE0) == 0x20 ? "public" : "private";
    if (inet_pton(AF_INET, address, at) != 1)
        return NULL;
    /* Besides RFC 1918: carrier NAT, link-local, loopback, and the reserved block that LXD's fan networks use. */
    bool is_private = at[0] == 10 || (at[0] == 172 && (at[1] & 0xF0) == 16) || (at[0] == 192 && at[1] == 168) ||
                      (at[0] == 100 && (at[1] & 0xC0) == 64) || (at[0] == 169 && at[1] == 254) || at[0] == 127 ||
                      at[0] >= 240;
    return is_private ? "private" : "public";
}
