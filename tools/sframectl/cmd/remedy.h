/* SPDX-License-Identifier: GPL-2.0-only */
/* Says in words why a program's stacks are cut or lack names, and what helps. */
#ifndef _CMD_REMEDY_H
#define _CMD_REMEDY_H

#include "program.h"
#include "sframectl/report/report.h"

/* @flags are those of the module's status. These add text members to @item. */
void remedy_for_stop(struct json_object *item, const struct stop *stop,
		     u32 flags);
void remedy_for_program(struct json_object *item, const struct program *program,
			u32 flags);

#endif /* _CMD_REMEDY_H */
