// SPDX-License-Identifier: GPL-2.0-only
/*
 * Names HotSpot's frames. A blob is named by its real addresses, unless an earlier
 * one has had them: a perf map cannot say when an entry holds. Such a frame, like an
 * interpreted one, is replaced by a token.
 */
#include "hotspot.h"
#include "name.h"

#define METHOD_SLOT (-24) /* from the fp of an interpreted frame */
/* How the names "nmethod" and "native nmethod" begin. */
#define NMETHOD 0x00646f6874656d6eull
#define NATIVE_NMETHOD 0x6e2065766974616eull

static const struct sfu_java *java_of(const struct hotspot *vm)
{
	return &sfu_env_names(vm->w->env)->descriptor.java;
}

static u64 offset_of(const struct hotspot *vm, enum sfu_java_field field)
{
	return sfu_hotspot_read(vm, vm->bias + java_of(vm)->offsets[field]);
}

static u64 field_of(const struct hotspot *vm, u64 object,
		    enum sfu_java_field field)
{
	return object ? sfu_hotspot_read(vm, object + offset_of(vm, field)) : 0;
}

static bool find_symbol(const struct hotspot *vm, u64 symbol, u32 max_size,
			struct sfu_text *text)
{
	u16 size = field_of(vm, symbol, SFU_JAVA_SYMBOL_LENGTH);

	text->size = sfu_min(size, max_size);
	text->address = symbol + offset_of(vm, SFU_JAVA_SYMBOL_TEXT) + size -
			text->size;
	text->width = 1;
	return size;
}

/* These two leave the kind 0 if the name cannot be found. */
static void find_method_name(const struct hotspot *vm, u64 method,
			     struct sfu_name_source *source)
{
	u64 constant = field_of(vm, method, SFU_JAVA_METHOD_CONSTANT);
	u64 pool = field_of(vm, constant, SFU_JAVA_CONSTANT_POOL);
	u64 class = field_of(vm, pool, SFU_JAVA_POOL_CLASS);
	u16 index = field_of(vm, constant, SFU_JAVA_CONSTANT_NAME);
	u64 entry = pool + java_of(vm)->pool_size + 8 * index;

	if (class &&
	    find_symbol(vm, sfu_hotspot_read(vm, entry), SFU_MAX_FUNCTION_TEXT,
			&source->parts[0]) &&
	    find_symbol(vm, field_of(vm, class, SFU_JAVA_CLASS_NAME),
			SFU_MAX_SCOPE_TEXT, &source->parts[1]))
		source->kind = SFU_NAME_JAVA;
}

static void find_stub_name(const struct hotspot *vm, u64 name,
			   struct sfu_name_source *source)
{
	u64 at, word = 0;

	for (at = name; at - name < SFU_MAX_FUNCTION_TEXT; at++) {
		if (at == name || !(at & 7))
			word = sfu_hotspot_read(vm, at & ~7ull);
		if (!(u8)(word >> 8 * (at & 7)))
			break;
	}
	sfu_env_spend(vm->w->env, 12 * (at - name));
	source->parts[0] = (struct sfu_text){ name, at - name, 1 };
	if (at != name)
		source->kind = SFU_NAME_PLAIN;
}

/* Returns 0 if there is no name, or no room for it. */
static u64 token_for(struct sfu_walker *w, struct sfu_name_source *source)
{
	u64 name, class, hash;

	if (!source->kind)
		return 0;
	name = sfu_hash_text(w, &source->parts[0]);
	class = sfu_hash_text(w, &source->parts[1]);
	hash = sfu_hash_add(name, class);
	return name && class && sfu_name_token(w, hash, source) ?
		       sfu_token_of(hash) :
		       0;
}

static void name_blob(const struct hotspot *vm, u64 blob, u64 *frame)
{
	struct sfu_walker *w = vm->w;
	u64 name = sfu_hotspot_field(vm, blob, SFU_HOTSPOT_BLOB_NAME);
	u32 size = sfu_hotspot_field(vm, blob, SFU_HOTSPOT_BLOB_SIZE);
	u64 word = sfu_hotspot_read(vm, name), hash;
	bool is_method = word == NMETHOD || word == NATIVE_NMETHOD;
	struct sfu_name_source source = { blob, size };
	enum sfu_name_result result;

	/* Each compilation has its own number. */
	if (is_method)
		word = (u32)field_of(vm, blob, SFU_JAVA_BLOB_COMPILE_ID);
	hash = sfu_hash_add(sfu_hash_add(sfu_hash_add(size, name), blob), word);
	if (sfu_env_knows_name(w->env, hash))
		return;
	if (is_method)
		find_method_name(vm, field_of(vm, blob, SFU_JAVA_BLOB_METHOD),
				 &source);
	else
		find_stub_name(vm, name, &source);
	result = sfu_env_add_name(w->env, hash, &source);
	if (result == SFU_NAME_OVERLAPS)
		*frame = token_for(w, &source) ?: SFU_TOKEN_UNNAMED;
	w->trace->lacks_names |= result == SFU_NAME_MISSED ||
				 *frame == SFU_TOKEN_UNNAMED;
}

void sfu_hotspot_name_frame(const struct hotspot *vm, u64 blob, u64 sp, u64 fp)
{
	struct sfu_walker *w = vm->w;
	u64 *frame = &w->trace->frames[w->trace->nr_frames - 1];
	struct sfu_name_source source = {};
	u64 token;

	/* If the step has left fp alone, that is the caller's. */
	if (hotspot_interprets(vm, *frame) && fp + METHOD_SLOT >= sp &&
	    sfu_walker_read_fp(w) && w->fp != fp) {
		find_method_name(vm, sfu_hotspot_read(vm, fp + METHOD_SLOT),
				 &source);
		token = token_for(w, &source);
		if (token) {
			*frame = token;
			return;
		}
		w->trace->lacks_names = true;
	}
	if (blob)
		name_blob(vm, blob, frame);
}
