// SPDX-License-Identifier: GPL-2.0-only
/* Names, reads and writes the cache's entries and links. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cache.h"
#include "cache_dir.h"
#include "convert/convert.h"

/* In base64, a link's target is short enough to be stored in its inode. */
#define BASE64 sodium_base64_VARIANT_URLSAFE_NO_PADDING
#define KEY_TEXT_SIZE sodium_base64_ENCODED_LEN(SFU_DIGEST_SIZE, BASE64)

struct name {
	char text[KEY_TEXT_SIZE + 32];
};

struct content_key {
	struct digest content;
	u64 debug_stamp;
	u32 converter_revision;
	u32 arch;
};

_Static_assert(sizeof(struct content_key) != sizeof(struct entry_key),
	       "the two kinds of key must never be equal");

static struct digest digest_of(const void *bytes, size_t size)
{
	struct digest digest;

	crypto_generichash(digest.bytes, sizeof(digest), bytes, size, NULL, 0);
	return digest;
}

struct digest cache_content_key(const struct digest *content, u64 debug_stamp)
{
	const struct content_key key = { *content, debug_stamp,
					 CONVERTER_REVISION, SFU_HOST_ARCH };

	return digest_of(&key, sizeof(key));
}

static struct entry_key key_of(const struct request *request)
{
	return (struct entry_key){ request->file.identity,
				   request->prepared_stamp, CONVERTER_REVISION,
				   SFU_HOST_ARCH };
}

static bool has_uuid(const struct request *request)
{
	const struct sfu_identity *identity = &request->file.identity;

	return !sodium_is_zero(identity->filesystem_uuid,
			       sizeof(identity->filesystem_uuid));
}

/* A device's number can change at each mount, and a UUID does not. */
static struct digest identity_key(const struct request *request, bool by_uuid)
{
	struct entry_key key = key_of(request);

	if (by_uuid && has_uuid(request))
		key.identity.device = 0;
	return digest_of(&key, sizeof(key));
}

struct digest cache_private_key(const struct request *request)
{
	return identity_key(request, request->trust_uuid);
}

static struct name table_name(const struct digest *key)
{
	struct name name;

	sodium_bin2base64(name.text, KEY_TEXT_SIZE, key->bytes, sizeof(*key),
			  BASE64);
	strcat(name.text, SUFFIX_TABLE);
	return name;
}

/* The inode's number is there for people, who can then find a file's link. */
static struct name link_name(const struct request *request, bool by_uuid)
{
	struct digest key = identity_key(request, by_uuid);
	char text[KEY_TEXT_SIZE];
	struct name name;

	sodium_bin2base64(text, sizeof(text), key.bytes, sizeof(key), BASE64);
	sprintf(name.text, "%llu.%s" SUFFIX_LINK, request->file.identity.inode,
		text);
	return name;
}

static bool open_entry(const struct name *name, struct cached *entry)
{
	entry->fd = cache_dir_open(name->text);
	if (entry->fd < 0)
		return false;
	if (read_at(entry->fd, &entry->header, sizeof(entry->header), 0) &&
	    entry_header_is_valid(&entry->header))
		return true;
	cache_close(entry);
	return false;
}

void cache_close(struct cached *entry)
{
	close(entry->fd);
}

bool cache_find(const struct digest *key, struct cached *entry)
{
	struct name name = table_name(key);

	if (!open_entry(&name, entry))
		return false;
	if (!memcmp(&entry->header.key, key, sizeof(*key)))
		return true;
	cache_close(entry);
	return false;
}

static bool follow_link(const struct request *request, bool by_uuid,
			struct cached *entry)
{
	struct name name = link_name(request, by_uuid);

	if (!open_entry(&name, entry))
		return false;
	cache_dir_touch(name.text);
	return true;
}

/* Only a worker can tell whether the UUID is trusted, so try both names. */
bool cache_find_linked(const struct request *request, struct cached *entry)
{
	return follow_link(request, false, entry) ||
	       (has_uuid(request) && follow_link(request, true, entry));
}

bool cache_read(const struct cached *entry, struct table *table)
{
	const struct entry_header *header = &entry->header;

	if (!table_read(table, entry->fd, sizeof(*header), header->result_size))
		return false;
	table->digest = header->table;
	if (table_exists(table) &&
	    table_checksum(table) == header->result_checksum)
		return true;
	table_release(table);
	return false;
}

bool cache_read_v1(const struct request *request, struct table *table)
{
	const struct entry_key key = key_of(request);
	struct error_message ignored;
	struct blob entry;
	struct name name;
	bool found;
	int fd;

	sprintf(name.text, "%x-%llx-%x" SUFFIX_V1, key.identity.device,
		key.identity.inode, key.identity.generation);
	fd = cache_dir_open(name.text);
	if (fd < 0)
		return false;
	found = read_whole(fd, ENTRY_MAX_SIZE, &entry, &ignored);
	close(fd);
	*table = (struct table){ entry.data };
	if (found && entry_open_v1(&entry, &key, &table->result) &&
	    result_parse(&table->result, &table->answer, &table->flags)) {
		table_compute_digest(table);
		return true;
	}
	table_release(table);
	cache_dir_remove(name.text);
	return false;
}

/* No fsync and no rename: a partial entry fails its checksum, and is made again. */
bool cache_write(const struct digest *key, const struct table *table)
{
	struct entry_header header = { .key = *key,
				       .table = table->digest,
				       .result_size = table->result.size,
				       .flags = table->flags };
	struct name name = table_name(key);
	int fd = cache_dir_create(name.text,
				  sizeof(header) + header.result_size);
	bool done;

	if (fd < 0)
		return false;
	header.result_checksum = table_checksum(table);
	entry_header_seal(&header);
	done = write_all(fd, &header, sizeof(header)) && table_write(table, fd);
	if (!done) {
		cache_dir_log_failure();
		cache_dir_remove(name.text);
	}
	close(fd);
	return done;
}

void cache_link(const struct request *request, const struct digest *key)
{
	struct name name = link_name(request, request->trust_uuid);
	struct name target = table_name(key);

	cache_dir_link(name.text, target.text);
}
