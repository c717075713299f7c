#include "providers/shared/mime.h"

#include <string.h>
#include <strings.h>

#include "common/encode.h"

enum {
    QUOTED_LINE_LIMIT = 72, /* Leaves room, within 76, for one escape and the soft break. */
    SNIFFED_BYTES = 4096,
    BOUNDARY_DIGITS = 24,
};

static bool is_plain(char c)
{
    return (c >= ' ' && c <= '~') || c == '\t' || c == '\n';
}

static bool all_plain(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (!is_plain(text[i]))
            return false;
    return true;
}

/* Quoted-printable, unlike base64, keeps mostly plain text small and compressible. */
static void add_quoted_printable(struct buffer *out, const char *text, size_t size)
{
    size_t line_start = out->size;

    for (size_t i = 0; i < size; i++) {
        char c = text[i];
        bool trailing_space = (c == ' ' || c == '\t') && (i + 1 == size || text[i + 1] == '\n');
        if (c != '\n' && out->size - line_start > QUOTED_LINE_LIMIT) {
            buffer_add_text(out, "=\n");
            line_start = out->size;
        }
        if (!is_plain(c) || c == '=' || trailing_space)
            buffer_printf(out, "=%02X", (unsigned char)c);
        else
            buffer_add_char(out, c);
        if (c == '\n')
            line_start = out->size;
    }
}

void mime_write_part(struct buffer *part, const char *headers, const char *text, size_t size)
{
    buffer_add_text(part, headers);
    if (all_plain(text, size)) {
        buffer_add_char(part, '\n');
        buffer_add(part, text, size);
        return;
    }
    /* cloud-init garbles what is not ASCII in a part that has no transfer encoding. */
    buffer_add_text(part, "Content-Transfer-Encoding: quoted-printable\n\n");
    add_quoted_printable(part, text, size);
}

bool mime_is_message(const char *text, size_t size)
{
    static const char mark[] = "mime-version:";
    const size_t length = sizeof mark - 1;
    size_t start = strspn(text, " \t\r\n");

    if (start >= size || text[start] == '#') /* A script that only mentions the header. */
        return false;
    for (size_t end = length; end <= size && end <= SNIFFED_BYTES; end++)
        if (strncasecmp(text + end - length, mark, length) == 0)
            return true;
    return false;
}

void mime_write_message(struct buffer *out, size_t n, const struct buffer *parts)
{
    /* A digest of the parts is the same every time, and none of them can contain it. */
    char boundary[SHA256_HEX_SIZE];
    auto_buffer all = {0};

    for (size_t i = 0; i < n; i++)
        buffer_add(&all, buffer_text(&parts[i]), parts[i].size);
    sha256_hex(all.data, all.size, boundary);
    boundary[BOUNDARY_DIGITS] = '\0';

    buffer_printf(out, "Content-Type: multipart/mixed; boundary=\"%s\"\nMIME-Version: 1.0\n", boundary);
    for (size_t i = 0; i < n; i++) {
        if (parts[i].size == 0)
            continue;
        buffer_printf(out, "\n--%s\n", boundary);
        buffer_add(out, parts[i].data, parts[i].size);
    }
    buffer_printf(out, "\n--%s--\n", boundary);
}
