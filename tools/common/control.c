// SPDX-License-Identifier: GPL-2.0-only
/* Opens the module's control device, with advice for each way that can fail. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "control.h"

int control_open(void)
{
	int fd = open(SFU_CONTROL_PATH, O_RDWR | O_CLOEXEC);
	int error = errno;

	if (fd >= 0)
		return fd;
	if (error == EACCES || error == EPERM)
		log_error(SFU_CONTROL_PATH,
			  "permission denied; run this as root");
	else if (access("/sys/module/" SFU_CONTROL_NAME, F_OK))
		log_error(
			NULL,
			"the module is not loaded; run 'modprobe sframe_unwind'");
	else if (error == ENOENT)
		log_error(
			SFU_CONTROL_PATH,
			"missing, though the module is loaded; run this outside the container");
	else
		log_error(SFU_CONTROL_PATH, "%s", strerror(error));
	return -1;
}
