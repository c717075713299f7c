#include "schemas/source.h"

#include <errno.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"

enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_MASK = 0xfc00 };

static int read_byte(struct source *source)
{
    int byte = getc_unlocked(source->stream);
    if (byte == EOF && ferror(source->stream))
        source->failure = strerror(errno);
    return byte;
}

static int next_raw(struct source *source)
{
    return source->first_used < COUNT_OF(source->first) ? source->first[source->first_used++] : read_byte(source);
}

static int bad_utf16(struct source *source)
{
    if (!source->failure)
        source->failure = "it is not valid UTF-16";
    return EOF;
}

static int next_unit(struct source *source)
{
    int first = next_raw(source);
    if (first == EOF)
        return EOF;
    int second = next_raw(source);
    if (second == EOF)
        return bad_utf16(source);
    return source->encoding == SOURCE_UTF16_BIG ? first << 8 | second : second << 8 | first;
}

static int next_code_point(struct source *source)
{
    int unit = next_unit(source);
    if ((unit & SURROGATE_MASK) == LOW_SURROGATE)
        return bad_utf16(source);
    if ((unit & SURROGATE_MASK) != HIGH_SURROGATE)
        return unit;
    int low = next_unit(source);
    if ((low & SURROGATE_MASK) != LOW_SURROGATE)
        return bad_utf16(source);
    return 0x10000 + ((unit - HIGH_SURROGATE) << 10) + (low - LOW_SURROGATE);
}

static int next_utf8(struct source *source)
{
    if (source->encoding == SOURCE_UTF8)
        return next_raw(source);
    if (source->ahead_size > 0)
        return source->ahead[--source->ahead_size];
    int point = next_code_point(source);
    if (point < 0x80)
        return point;
    /* Each continuation byte takes six bits, and costs the lead byte one. */
    do {
        source->ahead[source->ahead_size++] = (unsigned char)(0x80 | (point & 0x3f));
        point >>= 6;
    } while (point >= 0x40 >> source->ahead_size);
    return (0xff80 >> source->ahead_size & 0xff) | point;
}

static void fetch(struct source *source)
{
    int byte = next_utf8(source);
    if (byte == '\n' && source->after_return)
        byte = next_utf8(source);
    source->after_return = byte == '\r';
    source->byte = byte == '\r' ? '\n' : byte;
}

void source_advance(struct source *source)
{
    int last = source->byte;
    if (last == EOF)
        return;
    fetch(source);
    if (last == '\n') {
        source->line++;
        source->column = 0;
    }
    source->column += (source->byte & 0xc0) != 0x80;
    source->starts_line = last == '\n' || (source->starts_line && (last == ' ' || last == '\t'));
}

/* JSON starts with an ASCII character, so even without a BOM one zero byte of the first two gives UTF-16 away. */
static void detect_encoding(struct source *source)
{
    int first = source->first[0] = read_byte(source);
    int second = source->first[1] = first == EOF ? EOF : read_byte(source);
    if ((first == 0xff && second == 0xfe) || (first > 0 && second == 0))
        source->encoding = SOURCE_UTF16_LITTLE;
    else if ((first == 0xfe && second == 0xff) || (first == 0 && second > 0))
        source->encoding = SOURCE_UTF16_BIG;
}

int source_open(struct source *source, const char *path, struct error *err)
{
    *source = (struct source){.line = 1, .column = 1, .starts_line = true};
    source->stream = text_equal(path, "-") ? stdin : fopen(path, "rbe");
    if (!source->stream)
        return error_invalid(err, "cannot read %s: %s", path, strerror(errno));
    detect_encoding(source);
    if (source->failure) {
        source_close(source);
        return error_invalid(err, "cannot read %s: %s", path, source->failure);
    }
    fetch(source);
    return 0;
}

void source_close(struct source *source)
{
    if (source->stream != stdin)
        fclose(source->stream);
}
