/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Recognises code that a language runtime's own compiler made ahead of time,
 * such as V8's builtins. Its functions pop their callers' arguments and are
 * entered in the middle, which misleads code analysis. They keep a frame
 * pointer, so a walk does better there without rules.
 */
#ifndef _ANALYSIS_RUNTIME_CODE_H
#define _ANALYSIS_RUNTIME_CODE_H

#include "elf/image.h"

bool is_runtime_code(struct image *image, u64 start, u64 end);

#endif /* _ANALYSIS_RUNTIME_CODE_H */
