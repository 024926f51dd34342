#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Process 1 of a guest. The job's output and verdict leave by a port of their
# own, so that nothing the kernel prints can be taken for them.
export PATH=/opt/sfu/bin:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 PAGER=cat

set_up() {
	mount -t proc none /proc
	mount -t sysfs none /sys
	mount -t tracefs none /sys/kernel/tracing
	mount -t debugfs none /sys/kernel/debug
	mkdir -p /dev/shm
	mount -t tmpfs none /dev/shm
	ln -s /proc/self/fd /dev/fd
	ln -s fd/0 /dev/stdin
	ln -s fd/1 /dev/stdout
	ln -s fd/2 /dev/stderr
	chmod 1777 /tmp
	mkdir -p /usr/lib/sframe-unwind
	ln -s /opt/sfu/tables /usr/lib/sframe-unwind
	[ ! -d /opt/sfu/perf-libraries ] ||
		ln -s /opt/sfu/perf-libraries/* "/usr/lib/$(uname -m)-linux-gnu"
}

# It runs this script again, once the system is up.
hand_over_to_systemd() {
	cat >/etc/systemd/system/job.service <<-UNIT
		[Unit]
		Requires=multi-user.target
		After=multi-user.target
		[Service]
		ExecStart=/bin/bash $0
	UNIT
	exec /sbin/init --unit=job.service --show-status=no
}

[ $$ != 1 ] || [ ! -e /sbin/init ] || hand_over_to_systemd
[ $$ != 1 ] || set_up
# Under emulation the kernel would find sampling slow, and throttle it.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent

# The kernel's command line may name another.
until [ -n "${port:-}" ] || port=$(compgen -G '/dev/vport*p1'); do
	sleep 0.05
done
cd /opt/sfu || exit
{
	bash ./job.sh </dev/null 2>&1
	echo "job exited with $?"
} | sed -u '/^job exited with/q' >"$port"
# Unlike sysrq, this does not leave process 1 running while its disk goes away.
[ $$ != 1 ] || exec busybox poweroff -n -f
systemctl poweroff
sleep 60
