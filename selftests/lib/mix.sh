#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The stock-program mix: seven of Debian's own programs, two with threads.
set -e
rounds=${1:-1}
data=/usr/bin/bash

python3 -c "
import json, re, threading
def work():
    for n in range(300 * $rounds):
        re.sub('[0-4]', 'x', json.dumps(sorted(map(str, range(200)))))
threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads: thread.start()
for thread in threads: thread.join()"
sqlite3 :memory: "with recursive n(i) as (select 1 union all select i + 1 from n
	where i < 40000 * $rounds) select count(distinct hex(i * i)) from n" >/dev/null
for ((i = 0; i < rounds; i++)); do
	xz -T2 --block-size=256KiB -c $data >/dev/null
	zstd -q -12 -c $data >/dev/null
	gzip -c $data >/dev/null
	openssl dgst -sha512 $data >/dev/null
done
perl -e "my %h; \$h{\$_ % 977} .= sprintf('%x', \$_) for 1 .. 100000 * $rounds"
