/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Limits for each user. Their usage is kept in arrays of SFU_NR_QUOTAS entries,
 * indexed by a hash of the uid. Any context.
 */
#ifndef _SFU_BASE_QUOTA_H
#define _SFU_BASE_QUOTA_H

#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/hash.h>

#define SFU_NO_USER U32_MAX
#define SFU_NR_QUOTAS 257

/* Root has a quota to itself. Two other users may hash to the same one. */
static inline unsigned int sfu_quota_index(uid_t user)
{
	return user ? 1 + hash_32(user, 8) : 0;
}

static inline uid_t sfu_current_user(void)
{
	return __kuid_val(current_uid());
}

/*
 * A mapping is charged to the user who opened its file. If it were charged to
 * the file's owner, anyone could use up root's quota by mapping root's files.
 * @mapped is NULL for the vDSO.
 */
static inline uid_t sfu_opener(const struct file *mapped)
{
	return mapped ? __kuid_val(mapped->f_cred->uid) : 0;
}

#endif /* _SFU_BASE_QUOTA_H */
