// SPDX-License-Identifier: GPL-2.0-only
/* Opens the module's devices, with advice for each way that can fail. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "control.h"

int device_open(const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);
	int error = errno;

	if (fd >= 0)
		return fd;
	if (error == EACCES || error == EPERM)
		log_error(path, "permission denied; run this as root");
	else if (access("/sys/module/" SFU_CONTROL_NAME, F_OK))
		log_error(
			NULL,
			"the module is not loaded; run 'modprobe sframe_unwind'");
	else if (error == ENOENT)
		log_error(
			path,
			"missing, though the module is loaded; run this outside the container");
	else
		log_error(path, "%s", strerror(error));
	return -1;
}

u32 control_flags(void)
{
	int fd = open(SFU_CONTROL_PATH, O_RDWR | O_CLOEXEC);
	struct sfu_status status = {};

	if (fd >= 0) {
		ioctl(fd, SFU_IOC_STATUS, &status);
		close(fd);
	}
	return status.flags;
}
