# SPDX-License-Identifier: GPL-2.0-only
# For the tests of runtimes. The x86-64 guest's javac runs in the build root.

jdk := /cache/runtimes-guest-x86_64/root/usr/lib/jvm/java-21-openjdk-amd64
for_runtimes := $(programs)/runtimes
runtime_fixtures := $(addprefix $(for_runtimes)/,Work.class java_host embedded raw_stacks.py) \
	$(patsubst $(from)/%,$(programs)/%,$(wildcard $(from)/runtimes/loop.*))

$(for_runtimes)/Work.class: $(wildcard $(from)/runtimes/*.java)
	$(jdk)/bin/javac -J-XX:TieredStopAtLevel=1 -d $(@D) $^

$(for_runtimes)/%: $(from)/runtimes/%
	install -D -m 644 $< $@

$(for_runtimes)/java_host $(for_runtimes)/embedded: $(programs)/%: $(from)/%.c
	@mkdir -p $(@D)
	$(CC) $(flags) -I$(jdk)/include -I$(jdk)/include/linux -o $@ $<
