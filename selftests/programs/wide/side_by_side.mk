# SPDX-License-Identifier: GPL-2.0-only
# For wide/side_by_side.sh: the program that compares, and work for it to sample.

$(eval $(call test_program,side_by_side,$(patsubst %,selftests/helpers/%.c,\
	side_by_side stack_pair stack_pair_go code_history),-lbpf -ldw))

busy := $(programs)/busy
wide_fixtures += $(bin)/side_by_side $(bin)/side_by_side.bpf.o \
	$(addprefix $(busy)/,c c-cut-short go busy.js)

# go_offset STRUCT, FIELD
go_offset = $$(llvm-dwarfdump --name=runtime.$(1) --show-children $(busy)/go | \
	sed -n '/("$(2)")/{n;s/.*member_location.*(\(.*\))/\1/p;q}')

$(bin)/side_by_side.bpf.o: selftests/helpers/side_by_side.bpf.c \
		selftests/helpers/side_by_side.h $(busy)/go
	@mkdir -p $(@D)
	clang --target=bpf -O2 -g -Wall -Werror -I/usr/include/$(triple) \
		-DGO_G_M=$(call go_offset,g,m) -DGO_M_CURG=$(call go_offset,m,curg) \
		-DFOR_$(ARCH) -c -o $@ $<

# With frame pointers, so that the stock kernel has a chain to follow.
$(busy)/c-cut-short: variant := -DCUT_SHORT
$(busy)/c $(busy)/c-cut-short: $(from)/wide/busy.c
	@mkdir -p $(@D)
	$(CC) $(flags) -fno-omit-frame-pointer $(variant) -o $@ $< \
		-idirafter $(wide_root)/usr/include/$(triple) \
		$(wide_root)/usr/lib/$(triple)/libffi.so.8

$(busy)/go: $(wildcard $(from)/wide/busy_go/*)
	cd $(<D) && GOCACHE=/cache/go CGO_ENABLED=1 CC=$(CC) GOTOOLCHAIN=local \
		GOARCH=$(subst x86_64,amd64,$(ARCH)) \
		go build -buildvcs=false -o $(abspath $@)

$(busy)/busy.js: $(from)/wide/busy.js
	install -D $< $@
