/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides which request is served next, and which worker must make way for it. */
#ifndef _SFRAMED_SCHEDULE_H
#define _SFRAMED_SCHEDULE_H

/*
 * Does one short piece of work. Returns the milliseconds until it should be called
 * again if nothing else happens, or -1 for never.
 */
int schedule(void);

#endif /* _SFRAMED_SCHEDULE_H */
