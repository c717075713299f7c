#include "schemas/scan.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

const char *scan_quote(const char *text, char out[QUOTED_SIZE])
{
    static const char cut[] = "...\"";
    out[0] = '"';
    text_copy(out + 1, QUOTED_SIZE - sizeof cut, text);
    size_t size = strlen(out + 1);
    for (unsigned char *c = (unsigned char *)out + 1; *c; c++) {
        if (c[0] == 0xc2 && c[1] < 0xa0) /* U+0080 to U+009F are controls too. */
            c[0] = c[1] = '?';
        else if (*c < ' ' || *c == 0x7f)
            *c = '?';
    }
    text_copy(out + 1 + size, sizeof cut, text[size] ? cut : "\"");
    return out;
}

const char *scan_choice(const char *text, const char *const *choices)
{
    for (; text && *choices; choices++)
        if (strcasecmp(text, *choices) == 0)
            return *choices;
    return NULL;
}

int scan_unknown(struct error *err, const char *kind, const struct nearest *nearest)
{
    if (nearest->best)
        return error_invalid(err, "unknown %s %s (did you mean \"%s\"?)", kind, QUOTED(nearest->word), nearest->best);
    return error_invalid(err, "unknown %s %s", kind, QUOTED(nearest->word));
}

bool scan_has_control(const char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            return true;
    return false;
}
