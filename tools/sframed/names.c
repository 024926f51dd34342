// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "names.h"
#include "perf_map.h"

#define BATCH 128
#define EXPIRY_PERIOD_S 3600
#define NO_GROUP 65534
#define ATTACH_TRIES 100

static pid_t writer;

static void interrupt(int number)
{
}

static void write_names(int device, pid_t parent)
{
	static struct sfu_name names[BATCH];
	const struct sigaction action = { .sa_handler = interrupt };
	struct sfu_names_request request;
	bool refuses = false;
	time_t expired_at = 0;

	umask(0077);
	sigaction(SIGALRM, &action, NULL);
	/* With root's groups, acting as a user would grant more than they have. */
	if (setgroups(0, NULL) || setgid(NO_GROUP))
		return;
	for (;;) {
		if (time(NULL) - expired_at >= EXPIRY_PERIOD_S) {
			perf_maps_expire();
			expired_at = time(NULL);
		}
		alarm(EXPIRY_PERIOD_S);
		/* Each change of the filesystem uid clears this. */
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
			_exit(EXIT_SUCCESS);
		request = (struct sfu_names_request){
			(uintptr_t)names, BATCH, refuses ? SFU_NAMES_REFUSE : 0
		};
		if (!ioctl(device, SFU_IOC_TAKE_NAMES, &request))
			refuses = !perf_map_add(&request, names);
		else if (errno == EINTR)
			refuses = false;
		else
			return;
	}
}

/* The writer of the last daemon may still be on its way out. */
static bool attach(int device)
{
	int tries = ATTACH_TRIES;

	while (ioctl(device, SFU_IOC_ATTACH_NAMES)) {
		if (errno != EBUSY || !--tries)
			return false;
		usleep(20000);
	}
	return true;
}

/* It is a process of its own because writing to /tmp can block. */
bool names_start(int control)
{
	pid_t parent = getpid();
	int device = control_open();

	if (device < 0)
		return false;
	writer = attach(device) ? fork() : -1;
	if (writer > 0)
		return !close(device);
	if (!writer) {
		close(control);
		write_names(device, parent);
	}
	log_error(
		NULL, "--names: %s",
		errno == EOPNOTSUPP ?
			"this needs Linux 5.16, and a module built with runtimes" :
			strerror(errno));
	if (!writer)
		_exit(EXIT_FAILURE);
	return false;
}

bool names_have_failed(void)
{
	if (!writer || !waitpid(writer, NULL, WNOHANG))
		return false;
	log_error(NULL, "the process that writes names has ended");
	return true;
}
