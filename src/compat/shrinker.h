/* SPDX-License-Identifier: GPL-2.0-only */
/* Registers the module's one shrinker. These may sleep. */
#ifndef _SFU_SHRINKER_H
#define _SFU_SHRINKER_H

#include <linux/mm.h>
#include <linux/shrinker.h>

/*
 * Takes the two callbacks and the seeks from @model, which must stay valid.
 * Returns NULL on failure. Shrinkers got names in 6.0, and an allocator in 6.7.
 */
static inline struct shrinker *sfu_shrinker_register(struct shrinker *model)
{
#if defined(SFU_HAVE_SHRINKER_ALLOC)
	struct shrinker *shrinker = shrinker_alloc(0, KBUILD_MODNAME);

	if (!shrinker)
		return NULL;
	shrinker->count_objects = model->count_objects;
	shrinker->scan_objects = model->scan_objects;
	shrinker->seeks = model->seeks;
	shrinker_register(shrinker);
	return shrinker;
#elif defined(SFU_HAVE_SHRINKER_NAME)
	return register_shrinker(model, KBUILD_MODNAME) ? NULL : model;
#else
	return register_shrinker(model) ? NULL : model;
#endif
}

static inline void sfu_shrinker_unregister(struct shrinker *shrinker)
{
#ifdef SFU_HAVE_SHRINKER_ALLOC
	shrinker_free(shrinker);
#else
	unregister_shrinker(shrinker);
#endif
}

#endif /* _SFU_SHRINKER_H */
