// SPDX-License-Identifier: GPL-2.0-only
/* Prints a command's peak resident KiB. A child starts at its parent's size. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct rusage usage;
	int status;

	if (!fork()) {
		dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
		return execvp(argv[1], argv + 1);
	}
	wait3(&status, 0, &usage);
	printf("%ld\n", usage.ru_maxrss);
	return !!status;
}
