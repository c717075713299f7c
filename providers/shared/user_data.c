#include "providers/shared/user_data.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/encode.h"
#include "common/json.h"
#include "common/memory.h"
#include "providers/shared/boot_script.h"
#include "providers/shared/mime.h"
#include "providers/shared/tools.h"

/* A part's Merge-Type says how it joins the parts before it, and by default it replaces their keys. So our cloud-config
 * comes after the user's, adds to their lists and yields on every other value. */
enum part { PART_USER, PART_CONFIG, PART_SCRIPT, PART_COUNT };

/* For text/plain, cloud-init tells the type from the first line, as it would if the text stood alone. */
static const char user_headers[] = "Content-Type: text/plain; charset=\"utf-8\"\n";
static const char config_headers[] = "Content-Type: text/cloud-config\n"
                                     "Content-Disposition: attachment; filename=\"drover-config\"\n"
                                     "Merge-Type: list(append)+dict(no_replace,recurse_list)+str()\n";
/* Scripts run in order of name, so this one comes before the user's scripts and runcmd. */
static const char script_headers[] = "Content-Type: text/x-shellscript; charset=\"utf-8\"\n"
                                     "Content-Disposition: attachment; filename=\"00-drover\"\n";

static unsigned long escaped_unit(const char *escape)
{
    char digits[5] = {0};

    memcpy(digits, escape + 2, 4);
    return strtoul(digits, NULL, 16);
}

/* JSON in ASCII is YAML, except that YAML has no surrogate pairs and refuses a bare DEL. */
static void add_yaml(struct buffer *out, const json_t *value)
{
    auto_free char *json = json_dumps(value, JSON_ENSURE_ASCII | JSON_SORT_KEYS);

    assert(json);
    for (const char *at = json; *at; at++) {
        if (at[0] == '\\' && at[1] == 'u' && (escaped_unit(at) & 0xFC00) == 0xD800) {
            buffer_printf(out, "\\U%08lX",
                          0x10000 + ((escaped_unit(at) & 0x3FF) << 10) + (escaped_unit(at + 6) & 0x3FF));
            at += strlen("\\uD800\\uDC00") - 1;
        } else if (*at == '\\') {
            buffer_add(out, at++, 2);
        } else if (*at == '\x7F') {
            buffer_add_text(out, "\\x7F");
        } else {
            buffer_add_char(out, *at);
        }
    }
}

static void write_config_part(const struct user_data_input *input, struct buffer *part)
{
    json_auto_t *config = json_overlay(input->cloud_config, NULL);
    json_auto_t *keys = json_array();
    auto_buffer text = {0};

    json_array_extend(keys, json_object_get(config, "ssh_authorized_keys"));
    json_array_extend(keys, json_object_get(input->request, "ssh_keys"));
    if (json_array_size(keys) > 0)
        json_put(config, "ssh_authorized_keys", keys);
    if (json_object_size(config) == 0)
        return;
    buffer_add_text(&text, "#cloud-config\n");
    add_yaml(&text, config);
    buffer_add_char(&text, '\n');
    mime_write_part(part, config_headers, text.data, text.size);
}

static void write_script_part(const struct user_data_input *input, struct buffer *part)
{
    auto_buffer text = {0};

    boot_script_write(&text, json_get_text(input->request, "state_url"), input->tools);
    if (text.size > 0)
        mime_write_part(part, script_headers, text.data, text.size);
}

static void write_whole(const struct user_data_input *input, struct buffer *out)
{
    const char *own = json_get_text_or(input->request, "user_data", "");
    size_t own_size = json_string_length(json_object_get(input->request, "user_data"));
    struct buffer parts[PART_COUNT] = {0};

    write_config_part(input, &parts[PART_CONFIG]);
    write_script_part(input, &parts[PART_SCRIPT]);
    if (parts[PART_CONFIG].size == 0 && parts[PART_SCRIPT].size == 0) {
        buffer_add(out, own, own_size);
        return;
    }
    if (mime_is_message(own, own_size))
        buffer_add(&parts[PART_USER], own, own_size);
    else if (own_size > 0)
        mime_write_part(&parts[PART_USER], user_headers, own, own_size);
    mime_write_message(out, PART_COUNT, parts);
    for (size_t i = 0; i < PART_COUNT; i++)
        buffer_free(&parts[i]);
}

/* zlib's own gzip header holds no time. With room for deflateBound, only a lack of memory can fail. */
static void add_gzipped(struct buffer *out, const struct buffer *plain)
{
    const int gzip_window = MAX_WBITS + 16;
    z_stream stream = {.next_in = (const Bytef *)plain->data, .avail_in = (uInt)plain->size};

    if (deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, gzip_window, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    stream.avail_out = (uInt)deflateBound(&stream, plain->size);
    stream.next_out = (Bytef *)buffer_extend(out, stream.avail_out);
    if (deflate(&stream, Z_FINISH) != Z_STREAM_END)
        abort();
    buffer_truncate(out, out->size - stream.avail_out);
    deflateEnd(&stream);
}

static int user_data_compose(const struct user_data_input *input, struct buffer *out, struct error *err)
{
    auto_buffer plain = {0};
    auto_buffer gzipped = {0};
    const struct buffer *result = &plain;

    write_whole(input, &plain);
    if (input->limit > 0 && plain.size > input->limit && input->may_gzip) {
        add_gzipped(&gzipped, &plain);
        result = &gzipped;
    }
    if (input->limit > 0 && result->size > input->limit)
        return error_set(err, ERR_PERMANENT, "too-large",
                         "user data, with what drover adds, is %zu bytes%s; the cloud takes at most %zu", result->size,
                         input->may_gzip ? " even when gzipped" : "", input->limit);
    if (result->size > 0)
        buffer_add(out, result->data, result->size);
    return 0;
}

int user_data_plan(const struct user_data_input *input, json_t *plan, struct error *err)
{
    auto_buffer bytes = {0};
    auto_buffer encoded = {0};

    if (user_data_compose(input, &bytes, err) < 0)
        return -1;
    if (bytes.size > 0) {
        base64_encode(&encoded, bytes.data, bytes.size);
        json_put_text(plan, "user_data", encoded.data);
    }
    tools_plan(input->tools, plan);
    return 0;
}
