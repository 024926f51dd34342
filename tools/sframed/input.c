// SPDX-License-Identifier: GPL-2.0-only
/* Copies and hashes a worker's file, and checks it against its identity. */
#include <errno.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "input.h"

#define BUFFER_SIZE 65536

/* FUSE in a user namespace serves only users that exist there. */
static void act_as_opener(const struct request *request)
{
	setfsgid(request->fsgid);
	setfsuid(request->fsuid);
	/* A change of credentials has cleared it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* The size is the identity's, since asking the filesystem may fail. */
static bool copy_and_hash(int from, int to, u64 size, struct digest *content)
{
	static u8 buffer[BUFFER_SIZE];
	crypto_generichash_state state;
	u64 offset, count;

	crypto_generichash_init(&state, NULL, 0, sizeof(*content));
	for (offset = 0; offset < size; offset += count) {
		count = sfu_min(size - offset, sizeof(buffer));
		if (!read_at(from, buffer, count, offset) ||
		    !write_all(to, buffer, count))
			return false;
		crypto_generichash_update(&state, buffer, count);
	}
	crypto_generichash_final(&state, content->bytes, sizeof(*content));
	return true;
}

bool input_copy(int fd, int copy, const struct request *request,
		struct digest *content, struct error_message *message)
{
	struct stat status;

	/*
	 * The owner decides which debug files are trusted. If FUSE will not tell
	 * it, only root's are.
	 */
	if (!fstat(fd, &status) && fchown(copy, status.st_uid, -1))
		return fail_errno(message);
	act_as_opener(request);
	if (copy_and_hash(fd, copy, request->file.identity.size, content))
		return true;
	if (errno == ENODATA)
		return fail(message, "the file changed while it was read");
	return fail(message, "the file cannot be read: %s", strerror(errno));
}

bool input_is_unchanged(int fd, const struct request *request)
{
	const struct sfu_identity *identity = &request->file.identity;
	struct stat status;

	return !fstat(fd, &status) && (u64)status.st_size == identity->size &&
	       timespec_ns(&status.st_mtim) == identity->mtime_ns &&
	       timespec_ns(&status.st_ctim) == identity->ctime_ns;
}

/*
 * A user's own disk or image can imitate another filesystem's UUID and inodes, but
 * it is mounted nosuid. An overlay would hide that flag of the filesystem below.
 */
bool input_has_trusted_uuid(int fd, const struct request *request)
{
	struct statfs status;

	return !fstatfs(fd, &status) && !(status.f_flags & ST_NOSUID) &&
	       (u32)status.f_type == request->file.identity.filesystem_magic;
}
