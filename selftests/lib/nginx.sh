# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # after profilers.sh
# For a guest that has been given nginx.

# Starts $master and its $worker, which serve one page on ./socket.
start_nginx() {
	local from

	from=$(echo "$install"/nginx-*/usr)
	{
		yes 'A line of the page.' | head -n 100 || true
		printf '$'
	} >index.html
	cat >nginx.conf <<-CONF
		daemon off;
		pid nginx.pid;
		events {}
		http {
			root $PWD;
			access_log /dev/null;
			keepalive_requests 1000000000;
			$(printf '%s_temp_path .;\n' client_body proxy fastcgi uwsgi scgi)
			server { listen unix:$PWD/socket; }
		}
	CONF
	in_background env LD_LIBRARY_PATH="$(echo "$from"/lib/*-linux-gnu)" \
		"$from/sbin/nginx" -p "$PWD" -e stderr -c nginx.conf
	master=$!
	eventually requests socket 1
	# shellcheck disable=SC2034 # for the scripts
	worker=$(pgrep -P $master)
}
