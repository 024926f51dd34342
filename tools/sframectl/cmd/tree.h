/* SPDX-License-Identifier: GPL-2.0-only */
/* The form of sframectl convert that takes directories or several files. */
#ifndef _CMD_TREE_H
#define _CMD_TREE_H

#include "command.h"

/* Makes prepared tables, BUILD-ID.sframe, for all that is under the operands. */
bool convert_trees(const struct arguments *arguments);

#endif /* _CMD_TREE_H */
