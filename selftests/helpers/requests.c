// SPDX-License-Identifier: GPL-2.0-only
/* requests SOCKET COUNT: asks the test's own web server for its page, that often. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/util.h"

int main(int argc, char **argv)
{
	static const char request[] = "GET / HTTP/1.1\r\nHost: test\r\n\r\n";
	struct sockaddr_un server = { AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	long left = atol(argv[2]);
	char reply[8192];
	ssize_t size;

	strncpy(server.sun_path, argv[1], sizeof(server.sun_path) - 1);
	if (connect(fd, (struct sockaddr *)&server, sizeof(server)))
		err(1, "%s", argv[1]);
	while (left--) {
		if (!write_all(fd, request, strlen(request)))
			err(1, "write");
		/* The page ends in this character, and has no other. */
		do
			size = read(fd, reply, sizeof(reply));
		while (size > 0 && reply[size - 1] != '$');
		if (size <= 0)
			errx(1, "the server has gone");
	}
	return 0;
}
