/* OAuth 1 PLAINTEXT headers, dated by MAAS's own clock. Thread-safe. */
#pragma once

#include "providers/shared/http.h"

struct maas_signer *maas_signer_new(void);
void maas_signer_free(struct maas_signer *signer);

int maas_key_check(const char *key, struct error *err);

/* Learns MAAS's time from a reply's Date. sent_ms and received_ms are on clock_mono_ms. */
void maas_signer_hear(struct maas_signer *signer, const char *date, int64_t sent_ms, int64_t received_ms);

/* Another key may be another user's, to whom our machines are invisible and so seem gone. Once a check has vouched for
 * one key, any other is refused until a check has said whose it is. */
void maas_signer_vouch(struct maas_signer *signer, const char *key);
bool maas_signer_accepts(struct maas_signer *signer, const char *key);

/* Appends the Authorization header for a key that maas_key_check has passed. Unless expires_ms is 0, MAAS refuses the
 * request from that time on clock_mono_ms, or from up to 2 s before it. */
void maas_sign(struct maas_signer *signer, const char *key, int64_t expires_ms, struct buffer *header);
