/* The shared HTTP client is no use here: a stemcell is too large for memory, and bosh.io serves it by a redirect. */
#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "common/encode.h"
#include "providers/cpi/stemcell.h"

enum { MOST_REDIRECTS = 10, CONNECT_SECONDS = 30, STALL_SECONDS = 120 };

struct download {
    int fd;
    int64_t room;
    int write_errno;
    EVP_MD_CTX *digest;
};

static size_t on_bytes(char *bytes, size_t one, size_t size, void *context)
{
    struct download *download = context;

    (void)one;
    download->room -= (int64_t)size;
    if (download->room < 0)
        return 0;
    errno = ENOSPC; /* A short write sets none. */
    if (write(download->fd, bytes, size) != (ssize_t)size) {
        download->write_errno = errno;
        return 0;
    }
    EVP_DigestUpdate(download->digest, bytes, size);
    return size;
}

static CURLcode transfer(const char *url, struct download *download, long *status)
{
    CURL *curl = curl_easy_init();

    if (!curl)
        abort();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "drover/" DROVER_VERSION);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, download);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, status);
    curl_easy_cleanup(curl);
    return code;
}

/* No message quotes the URL, which may be signed. */
static int explain(CURLcode code, long status, const struct download *download, int64_t limit, struct error *err)
{
    bool passing = status >= 500 || status == 408 || status == 429;

    if (download->room < 0)
        return error_set(err, ERR_PERMANENT, "too-large",
                         "stemcell: the download is larger than max_stemcell_mib, %" PRId64, limit >> 20);
    errno = download->write_errno;
    if (errno)
        return error_set(err, ERR_TRANSIENT, NULL, "worker.spool_dir: cannot store the stemcell: %m");
    if (code == CURLE_HTTP_RETURNED_ERROR)
        return error_set(err, passing ? ERR_TRANSIENT : ERR_PERMANENT, passing ? NULL : "invalid-request",
                         "stemcell.url: the server answered HTTP %ld", status);
    if (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT || code == CURLE_TOO_MANY_REDIRECTS)
        return error_invalid(err, "stemcell.url: %s", curl_easy_strerror(code));
    return error_set(err, ERR_TRANSIENT, NULL, "stemcell.url: %s", curl_easy_strerror(code));
}

int cpi_download(const char *url, const char *sha256, int64_t limit, int fd, struct error *err)
{
    struct download download = {.fd = fd, .room = limit, .digest = EVP_MD_CTX_new()};
    uint8_t digest[SHA256_SIZE];
    char found[SHA256_HEX_SIZE];
    long status = 0;

    if (!download.digest || !EVP_DigestInit(download.digest, EVP_sha256()))
        abort();
    CURLcode code = transfer(url, &download, &status);
    EVP_DigestFinal(download.digest, digest, NULL);
    EVP_MD_CTX_free(download.digest);
    if (code != CURLE_OK)
        return explain(code, status, &download, limit, err);
    hex_write(found, digest, sizeof digest);
    if (strcasecmp(found, sha256) != 0)
        return error_invalid(err, "stemcell.sha256: the download's digest is %s", found);
    return 0;
}
