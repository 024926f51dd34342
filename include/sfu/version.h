/* SPDX-License-Identifier: GPL-2.0-only */
/* The release. The Makefile reads it here; dkms.conf repeats it. */
#ifndef _SFU_VERSION_H
#define _SFU_VERSION_H

#define SFU_VERSION "0.1.0"

#endif /* _SFU_VERSION_H */
