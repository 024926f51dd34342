// SPDX-License-Identifier: GPL-2.0-only
/*
 * counter NAME...: prints the module's counters, or its flags "tracking" and
 * "daemon". Tests poll with this, since in an emulator it starts many times
 * faster than sframectl and jq.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include <uapi/sframe_unwind.h>

#define MAX_COUNTERS 256

static struct sfu_counter counters[MAX_COUNTERS];
static struct sfu_status status = { .nr_counters = MAX_COUNTERS };

static unsigned long long value_of(const char *name)
{
	unsigned int i;

	if (!strcmp(name, "tracking"))
		return !!(status.flags & SFU_STATUS_TRACKING);
	if (!strcmp(name, "daemon"))
		return !!(status.flags & SFU_STATUS_DAEMON);
	for (i = 0; i < MAX_COUNTERS; i++)
		if (!strcmp(counters[i].name, name))
			return counters[i].value;
	errx(1, "the module has no counter %s", name);
}

int main(int argc, char **argv)
{
	int i, fd = open(SFU_CONTROL_PATH, O_RDONLY);

	status.counters = (uintptr_t)counters;
	if (fd < 0 || ioctl(fd, SFU_IOC_STATUS, &status))
		err(1, SFU_CONTROL_PATH);
	for (i = 1; i < argc; i++)
		printf("%llu%c", value_of(argv[i]), i + 1 < argc ? ' ' : '\n');
	return 0;
}
