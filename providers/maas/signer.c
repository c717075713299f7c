#include "providers/maas/signer.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/encode.h"
#include "common/memory.h"
#include "common/random.h"
#include "common/redact.h"
#include "common/text.h"

/* MAAS takes a timestamp until it is more than 300 whole seconds old. */
enum { REFUSED_AT_AGE_S = 301, NONCE_DIGITS = 32 };

struct maas_signer {
    pthread_mutex_t lock;
    bool knows_time;
    int64_t offset_ms; /* MAAS's time less clock_mono_ms. It errs low, so that a signature expires early, not late. */
    char *vouched_key;
};

struct maas_signer *maas_signer_new(void)
{
    struct maas_signer *signer = xcalloc(1, sizeof *signer);

    pthread_mutex_init(&signer->lock, NULL);
    return signer;
}

void maas_signer_free(struct maas_signer *signer)
{
    pthread_mutex_destroy(&signer->lock);
    free(signer->vouched_key);
    free(signer);
}

int maas_key_check(const char *key, struct error *err)
{
    const char *first = strchr(key, ':');
    const char *last = strrchr(key, ':');

    if (first && first > key && last > first + 1 && last[1] && strchr(first + 1, ':') == last)
        return 0;
    return error_set(err, ERR_CREDENTIALS, NULL,
                     "api_key must have three parts, CONSUMER:TOKEN:SECRET, as `maas apikey` prints it");
}

void maas_signer_hear(struct maas_signer *signer, const char *date, int64_t sent_ms, int64_t received_ms)
{
    int64_t seconds = date ? curl_getdate(date, NULL) : -1;

    if (seconds < 0)
        return;
    /* The date was cut to a whole second, at some moment between the two. */
    int64_t least = seconds * SECOND_MS - received_ms;
    int64_t most = (seconds + 1) * SECOND_MS - sent_ms;
    pthread_mutex_lock(&signer->lock);
    if (!signer->knows_time || signer->offset_ms < least || signer->offset_ms > most)
        signer->offset_ms = least;
    signer->knows_time = true;
    pthread_mutex_unlock(&signer->lock);
}

void maas_signer_vouch(struct maas_signer *signer, const char *key)
{
    pthread_mutex_lock(&signer->lock);
    free(signer->vouched_key);
    signer->vouched_key = xstrdup(key);
    pthread_mutex_unlock(&signer->lock);
}

bool maas_signer_accepts(struct maas_signer *signer, const char *key)
{
    pthread_mutex_lock(&signer->lock);
    bool accepts = !signer->vouched_key || text_equal(signer->vouched_key, key);
    pthread_mutex_unlock(&signer->lock);
    return accepts;
}

static int64_t timestamp(struct maas_signer *signer, int64_t expires_ms)
{
    int64_t now_ms = clock_mono_ms();

    pthread_mutex_lock(&signer->lock);
    int64_t offset_ms = signer->knows_time ? signer->offset_ms : clock_wall_ms() - now_ms;
    pthread_mutex_unlock(&signer->lock);
    if (!expires_ms)
        return (now_ms + offset_ms) / SECOND_MS;
    return (expires_ms + offset_ms) / SECOND_MS - REFUSED_AT_AGE_S;
}

static void add_parameter(struct buffer *header, const char *name, const char *prefix, const char *value)
{
    buffer_printf(header, ", oauth_%s=\"%s", name, prefix);
    percent_encode(header, value);
    buffer_add_char(header, '"');
}

void maas_sign(struct maas_signer *signer, const char *key, int64_t expires_ms, struct buffer *header)
{
    auto_free char *parts = xstrdup(key);
    char *secret = parts;
    const char *consumer = strsep(&secret, ":");
    const char *token = strsep(&secret, ":");
    char nonce[NONCE_DIGITS + 1];

    redact_remember(token);
    redact_remember(secret);
    random_hex(nonce, NONCE_DIGITS);
    buffer_add_text(header, "Authorization: OAuth oauth_version=\"1.0\", oauth_signature_method=\"PLAINTEXT\"");
    add_parameter(header, "consumer_key", "", consumer);
    add_parameter(header, "token", "", token);
    add_parameter(header, "signature", "%26", secret);
    add_parameter(header, "nonce", "", nonce);
    buffer_printf(header, ", oauth_timestamp=\"%lld\"", (long long)timestamp(signer, expires_ms));
}
