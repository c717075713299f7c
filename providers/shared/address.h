#pragma once

/* "public" or "private", as events give it; NULL if the text is not an IP address. */
const char *address_scope(const char *address);
