#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Containers share equal tables, and no container or user can use up another's limits.
# shellcheck source=selftests/lib/profilers.sh
. "$(dirname "$0")/../lib/profilers.sh"

crun=(crun --cgroup-manager=disabled --root "$scratch/crun")

end_containers() {
	local name

	[ -d "$scratch/crun" ] || return 0
	for name in $("${crun[@]}" list -q); do
		# The "crun run" that started it may remove its state first.
		"${crun[@]}" delete -f "$name" || test ! -e "$scratch/crun/$name"
	done
}

forget_earlier_cases() {
	end_containers
	end_background
	unload
}

before_each() {
	end_containers
	end_background
	mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup
}

# make_image DIRECTORY: a program and its libraries, none equal to any other file.
make_image() {
	local file

	for file in $(ldd "$programs/chain" | grep -o '/[^ ]*'); do
		mkdir -p "$1/${file%/*}"
		fresh "$file" "$1/$file"
	done
	fresh "$programs/chain" "$1/chain"
}

# make_bundle NAME COMMAND...: its root is to be mounted at NAME/root.
make_bundle() {
	mkdir -p "$1"/{root,upper,work}
	jq -n --arg work "$work" '["CAP_SETUID", "CAP_SETGID"] as $capabilities | {
		ociVersion: "1.0.0",
		root: { path: "root" },
		process: { args: $ARGS.positional, cwd: "/", env: ["PATH=/usr/bin"],
			user: { uid: 0, gid: 0 },
			capabilities: { bounding: $capabilities, effective: $capabilities,
				permitted: $capabilities } },
		mounts: [{ destination: "/proc", type: "proc", source: "proc" },
			{ destination: "/dev", type: "tmpfs", source: "tmpfs" },
			{ destination: "/work", source: $work, options: ["rbind"] }],
		linux: { namespaces: [{ type: ("pid", "mount") }] }
	}' --args -- "${@:2}" >"$1/config.json"
}

# layers NAME IMAGE
layers() {
	echo "lowerdir=$2,upperdir=$1/upper,workdir=$1/work"
}

# start_container NAME IMAGE: its overlay is in a mount namespace that ends with it.
start_container() {
	in_background unshare -m dash -c "
		mount -t overlay none -o $(layers "$1" "$2") $1/root &&
		exec ${crun[*]} run -b $1 $1"
}

# chains_run NUMBER: they have got as far as waiting for input.
chains_run() {
	expect "$(pgrep -cx -r S chain)" = "$1"
}

# start_chains NUMBER IMAGE: all at once, each on a copy of its own.
start_chains() {
	local name names

	mapfile -t names < <(seq -f "$2-%g" "$1")
	for name in "${names[@]}"; do
		make_bundle "$name" /chain input
		cp -r "$2" "$name/image"
		mkfifo "$name/input"
	done
	sframectl sync
	mark
	running_chains=$((running_chains + $1))
	for name in "${names[@]}"; do
		start_container "$name" "$name/image" <>"$name/input"
	done
	eventually chains_run "$running_chains"
	sframectl sync
}

# chains_are_whole NUMBER IMAGE INPUT...
chains_are_whole() {
	local input walks

	walks=$(counter walks)
	for input in "${@:3}"; do
		echo >"$input"
	done
	eventually counter_is walks -ge $((walks + $1))
	stop_perf .
	# While a process lives, perf looks for the image inside its mount namespace.
	pgrep -x chain | xargs kill -KILL
	eventually chains_run 0
	expect "$(read_with script -F ip,sym --no-inline --comms chain --symfs "$work/$2" |
		join_frames | sort | uniq -c | xargs)" "~" "^$1 $whole_chain\$"
}

conversions() {
	read_daemon_log | grep -c ': converted'
}

# costs NUMBER NAME: writes their conversions and their tables' bytes to NAME.costs.
costs() {
	local running_chains=0 before

	end_containers
	end_background
	load
	start_daemon --verbose
	start_perf . 0 -a -e "$traced" -g
	# This one has crun and the tools of this test converted.
	make_image "before-$2"
	start_chains 1 "before-$2"
	# Equal tables are shared too, so one library must be unlike any of the host's.
	make_image "$2"
	fresh "$programs/libtenth.so" "$2/large.so"
	mkdir "$2/etc"
	echo /large.so >"$2/etc/ld.so.preload"
	before=$(conversions)
	start_chains "$@"
	echo $(($(conversions) - before)) "$(since_mark table_bytes)" >"$2.costs"
}

twenty_containers() {
	local one twenty i

	# The first round also converts the tools that this test goes on to use.
	costs 1 first
	costs 1 one
	costs 20 twenty
	read -ra one <one.costs
	read -ra twenty <twenty.costs
	echo "conversions and bytes: ${one[*]} for one, ${twenty[*]} for twenty" | note
	expect "${one[0]}" = 4
	expect "${one[1]}" -gt 500000
	for i in 0 1; do
		expect $((10 * twenty[i])) -le $((11 * one[i]))
	done
	chains_are_whole 20 twenty twenty-*/input
}

# As podman does it: a user namespace, and in that the filesystem and the runtime.
rootless() {
	load
	start_daemon
	start_perf . 0 -a -e "$traced" -g
	make_image image
	make_bundle bundle /chain input
	mkfifo input
	chown -R 1000:1000 image bundle
	chmod 666 /dev/fuse
	# A user may not mount /proc anew while a part of it is hidden.
	restore_kallsyms
	in_background setpriv --reuid 1000 --regid 1000 --clear-groups unshare -Urm dash -c "
		fuse-overlayfs -o $(layers bundle image) bundle/root || exit
		crun --cgroup-manager=disabled --root $work/bundle/state run -b bundle rootless
		umount -l bundle/root" <>input
	eventually chains_run 1
	shorten_kallsyms
	grep ' / / .* fuse.fuse-overlayfs ' "/proc/$(pgrep -x chain)/mountinfo"
	sframectl sync
	chains_are_whole 1 image input
}

# There are two kinds of tenant. Each has many uids, and runs the script NAME.sh.
# This one's programs are on overlayfs, where the kernel opens every file as root.
container() {
	mount_once tmpfs "$scratch/layers"
	make_bundle "$1" dash -c "cd /work && . ./$1.sh"
	# The upper layer may not be on the lower one's filesystem.
	rmdir "$1"/{upper,work}
	ln -s "$(mktemp -dp "$scratch/layers")" "$1/upper"
	ln -s "$(mktemp -dp "$scratch/layers")" "$1/work"
	chmod 755 "$1/upper"
	start_container "$1" /
}

mount_once() {
	mkdir -p "$2"
	mountpoint -q "$2" || mount -t "$1" none "$2"
}

# Root writes the maps, as newuidmap would.
subordinate_ids() {
	mkfifo -m 666 mapped
	in_background setpriv --reuid 1000 --regid 1000 --clear-groups \
		unshare -U dash -c "read line <mapped && exec dash $1.sh"
	eventually test ! "/proc/$!/ns/user" -ef /proc/self/ns/user
	printf '0 1000 1\n1 100000 65536\n' >id_map
	tee "/proc/$!"/{uid,gid}_map <id_map
	echo >mapped
}

# hog TENANT USERS FILES: each user maps the files that FILES lists for $user.
hog() {
	install -m 666 /dev/null hog.said
	cat >hog.sh <<-END
		for user in \$(seq 0 $(($2 - 1))); do
			setpriv --reuid \$user $programs/greedy map $3 >>hog.said &
			all="\$all \$!"
		done
		trap 'kill \$all' TERM
		wait
	END
	"$1" hog
	eventually has_lines hog.said "$2"
}

has_lines() {
	expect "$(wc -l <"$1")" = "$2"
}

# Root, an ordinary user and a container each get the table of a new file.
others_are_served() {
	local name

	for name in root user container; do
		fresh "$programs/libplain.so" "$name".so
	done
	greedy 0 map root.so
	greedy 1001 map user.so
	echo "exec $programs/greedy map container.so" >modest.sh
	container modest
	for name in root user container; do
		patience=10 eventually table_is_resident /"$name".so
	done
}

# The hogs need not wait for the tables that will never come.
start_tracking() {
	load always_on=1 "$@"
	start_daemon
	set_parameter others_wait_ms 0
}

# No one uid has too many.
files() {
	start_tracking debug_max_files=300
	hog "$1" 9 "$programs/tiny/\$((user + 1))??"
	counter_is files_over_limit -gt 0
	others_are_served
	let_go
}

# silent_files NUMBER: a command that names this many for $user.
silent_files() {
	echo "\$(seq -f silent/%g \$((user * 1000)) 2 \$((user * 1000 + 2 * $1 - 1)))"
}

pending() {
	start_tracking debug_max_pending=100
	mount_silent
	hog "$1" 4 "$(silent_files 60)"
	counter_is requests_over_limit -gt 0
	# Root may have a table pending for a moment too.
	eventually counter_is tables_pending -le 100
	others_are_served
	end_hog
}

# There are fewer readers than these uids could each hold if they counted apart.
readers() {
	start_tracking
	mount_silent
	hog "$1" 70 "$(silent_files 2)"
	counter_is tables_pending -ge 100
	others_are_served
	end_hog
}

end_hog() {
	kill "$(<silent.pid)"
	let_go
	end_containers
	end_background
	eventually umount silent
}

check "twenty containers with equal images cost as much as one" twenty_containers
check "rootless, on fuse-overlayfs" rootless
for resource in files pending readers; do
	check "a container cannot use up others' $resource" $resource container
	check "subordinate ids cannot use up others' $resource" $resource subordinate_ids
done
end_containers
end_background
! mountpoint -q "$scratch/layers" || umount -l "$scratch/layers"
finish_in_guest
