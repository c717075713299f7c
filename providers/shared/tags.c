#include "providers/shared/tags.h"

#include "common/json.h"
#include "common/text.h"

json_t *tags_for_instance(const struct attempt *attempt)
{
    return json_overlay(json_object_get(attempt->request, "tags"), attempt->marker);
}

json_t *tags_marker(const json_t *tags)
{
    json_t *marker = json_object();
    json_each_member (key, value, tags)
        if (text_starts(key, "drover-"))
            json_put(marker, key, value);
    return marker;
}

json_t *tags_missing(const json_t *wanted, const json_t *present)
{
    json_t *missing = json_object();
    json_each_member (key, value, wanted)
        if (!json_equal(value, json_object_get(present, key)))
            json_put(missing, key, value);
    return missing;
}
