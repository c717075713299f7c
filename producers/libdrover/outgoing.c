#include "producers/libdrover/outgoing.h"

#include "common/json.h"
#include "common/random.h"
#include "schemas/request.h"

enum { ID_DIGITS = 20 };

int outgoing_complete(json_t *request, struct error *err)
{
    char id[ID_DIGITS + 1];

    if (!json_object_get(request, "id")) {
        random_hex(id, ID_DIGITS);
        json_put_text(request, "id", id);
    }
    size_t size = json_written_size(request);
    if (size > REQUEST_MAX_BYTES)
        return error_set(err, ERR_PERMANENT, "too-large",
                         "as it would be sent, the request is %zu bytes; the limit is %d", size, REQUEST_MAX_BYTES);
    return 0;
}
