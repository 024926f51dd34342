# SPDX-License-Identifier: GPL-2.0-only
# For the tests of runtimes. The x86-64 guest's javac runs in the build root.

jdk := /cache/runtimes-guest-x86_64/root/usr/lib/jvm/java-21-openjdk-amd64
for_runtimes := $(programs)/runtimes
runtime_fixtures := $(addprefix $(for_runtimes)/,Work.class java_host embedded raw_stacks.py \
	named.py no_blob.py python_host libcallback.so busy without_tables busy_go) \
	$(patsubst $(from)/%,$(programs)/%,$(wildcard $(from)/runtimes/loop.*))

$(for_runtimes)/Work.class: $(wildcard $(from)/runtimes/*.java)
	$(jdk)/bin/javac -J-XX:TieredStopAtLevel=1 -d $(@D) $^

$(for_runtimes)/%: $(from)/runtimes/%
	install -D -m 644 $< $@

$(addprefix $(for_runtimes)/,java_host embedded python_host): $(programs)/%: $(from)/%.c
	@mkdir -p $(@D)
	$(CC) $(flags) -I$(jdk)/include -I$(jdk)/include/linux -o $@ $<

$(for_runtimes)/libcallback.so: $(from)/runtimes/callback.c
	@mkdir -p $(@D)
	$(CC) $(flags) -shared -fPIC -o $@ $<

$(for_runtimes)/without_tables: tables := -fno-asynchronous-unwind-tables -fno-unwind-tables -s
$(for_runtimes)/busy $(for_runtimes)/without_tables: $(from)/runtimes/busy.c
	@mkdir -p $(@D)
	$(CC) $(flags) $(tables) -o $@ $<

$(for_runtimes)/busy_go: $(wildcard $(from)/wide/busy_go/*)
	cd $(from)/wide/busy_go && $(go_build) -o $(CURDIR)/$@
