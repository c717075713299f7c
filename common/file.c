#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int file_read_fd(int fd, const char *name, size_t limit, struct buffer *out, struct error *err)
{
    char chunk[16384];
    size_t total = 0;

    buffer_extend(out, 0);
    for (ssize_t size; (size = read(fd, chunk, sizeof chunk)) != 0;) {
        if (size < 0 && errno == EINTR)
            continue;
        if (size < 0)
            return error_invalid(err, "cannot read %s: %m", name);
        if ((total += size) > limit)
            return error_set(err, ERR_PERMANENT, "too-large", "%s is larger than %zu bytes", name, limit);
        buffer_add(out, chunk, size);
    }
    return 0;
}

int file_read(const char *path, size_t limit, struct buffer *out, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return error_invalid(err, "cannot read %s: %m", path);
    int status = file_read_fd(fd, path, limit, out, err);
    close(fd);
    return status;
}

int file_check_readable(const char *key, const char *path, struct error *err)
{
    return path && access(path, R_OK) < 0 ? error_invalid(err, "%s: cannot read %s: %m", key, path) : 0;
}
