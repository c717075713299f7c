/* The spool keeps a CPI's replies, which cannot be asked for again. Any number of workers may share one.
 *
 *   SPOOL_DIR/cpi/POOL/CLOUD/
 *     identity         random, so that a spool that was wiped is another spool
 *     slots/           a runner holds the lock of one file here, which bounds their number
 *     calls/ID/        about    the method and, if the reply is to be collected, the marker
 *                      lock     held by the runner while it lives, and by anyone who changes the entry
 *                      started  on disk before the CPI is run
 *                      reply    see wire.h. It appears whole, and never changes
 *                      log      the runner's stderr
 *     done/ID/         the same, once the reply is committed
 *
 * So whoever holds the lock knows: with a reply the call is over; with only `started` its runner has died; and with
 * neither it has never run. */
#pragma once

#include "providers/provider.h"

enum { SPOOL_ID_SIZE = 17 };

/* The files that a runner unpacks into its entry. */
#define SPOOL_TARBALL "stemcell.tgz"
#define SPOOL_IMAGE "image"

struct spool_entry {
    enum { ENTRY_MISSING, ENTRY_RESERVED, ENTRY_RUNNING, ENTRY_FINISHED } state;
    int dir;
    int lock; /* Held only if it is ENTRY_RESERVED. */
    json_t *about;
    json_t *reply;
};

/* `auto_entry entry = SPOOL_NO_ENTRY;` is closed when it goes out of scope. */
#define auto_entry __attribute__((cleanup(spool_close))) struct spool_entry
#define SPOOL_NO_ENTRY                                                                                                 \
    {                                                                                                                  \
        ENTRY_MISSING, -1, -1, NULL, NULL                                                                              \
    }
void spool_close(struct spool_entry *entry);

/* Says whether a spool could be kept, without making anything. */
int spool_check(const struct cloud *cloud, struct error *err);
/* Makes the spool if there is none. */
int spool_identity(const struct cloud *cloud, char identity[SPOOL_ID_SIZE], struct error *err);
/* Makes an entry unless there is one. marker may be NULL. */
int spool_reserve(const struct cloud *cloud, const char *id, const char *method, const json_t *marker,
                  struct error *err);
/* Looks at an entry. If its runner has died, that becomes its reply. */
int spool_open(const struct cloud *cloud, const char *id, struct spool_entry *entry, struct error *err);
/* Ends a reserved entry, so that nobody can run it. */
int spool_withdraw(struct spool_entry *entry, struct error *err);
/* Moves an entry to done/. With keep_name, spool_open still finds it; without, the id is free again. */
void spool_retire(const struct cloud *cloud, const char *id, bool keep_name);
/* Gives a locked descriptor, or -1 if all count slots of that lane are taken. */
int spool_take_slot(const struct cloud *cloud, const char *lane, int64_t count, int *slot, struct error *err);
/* Writes a file durably and at once. */
int spool_write(int dir, const char *name, const json_t *value, struct error *err);

json_t *spool_list(const struct cloud *cloud);          /* The ids under calls/. */
int64_t spool_idle_ms(const struct spool_entry *entry); /* Since it was made or touched. */
void spool_touch(const struct spool_entry *entry);
void spool_prune(const struct cloud *cloud, int64_t age_ms); /* Removes old entries from done/. */
