/* Live progress on a terminal. A request that ends gets a line that stays; below those, the rest are redrawn in place.
 */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "producers/libdrover/drover.h"

struct board;

struct board *board_new(size_t subject_width);
void board_add(struct board *board, const json_t *request);
void board_note(struct board *board, const struct drover_event *event);
/* Draws, unless it did a moment ago. hint, which may be NULL, follows the count on the last line. */
void board_draw(struct board *board, const char *hint);
/* Draws for the last time and frees the board. Accepts NULL. */
void board_close(struct board *board);
