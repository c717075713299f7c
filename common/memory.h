/* Allocation that ends the process on failure: a worker may die at any moment, so that is the safe answer. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* `auto_free char *text = ...;` is freed when it goes out of scope. */
#define auto_free __attribute__((cleanup(memory_free_at)))
void memory_free_at(void *pointer_to_pointer);

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *old, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text);                                                /* NULL gives NULL. */
char *xmemdup(const void *bytes, size_t size) __attribute__((returns_nonnull)); /* Adds a NUL. */
char *xasprintf(const char *fmt, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *xvasprintf(const char *fmt, va_list args) __attribute__((format(printf, 1, 0), returns_nonnull));
