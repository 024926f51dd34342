# SPDX-License-Identifier: GPL-2.0-only
# Builds the tests for ARCH into build/ARCH. Runs in the build root, from the top:
#   make -f selftests/Makefile ARCH=arm64 install

ARCH ?= x86_64
triple := $(if $(filter arm64,$(ARCH)),aarch64,x86_64)-linux-gnu
CROSS_COMPILE := $(triple)-
OUT := build/$(ARCH)$(addprefix -,$(VARIANT))
WERROR := 1
kselftest := /cache/source/tools/testing/selftests
CPPFLAGS := -Iselftests/lib -isystem $(kselftest)
sanitizers := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
ifeq ($(VARIANT),sanitize)
CFLAGS := $(sanitizers)
else ifeq ($(VARIANT),fuzz)
CC := clang
CFLAGS := $(sanitizers) -fsanitize=fuzzer-no-link
else ifeq ($(VARIANT),coverage)
CC := clang
CFLAGS := -O1 -fprofile-instr-generate -fcoverage-mapping
endif
Q := @
say := @:

include tools/tools.mk
bin := $(OUT)/install/bin
programs := $(OUT)/install/programs

test_objects := $(converter_objects) $(walker_objects) \
	$(call objects_of,selftests/lib/*.c tools/common/maps.c tools/common/ring.c)

# test_program NAME, SOURCES, LIBRARIES
define test_program
test_programs += $(bin)/$(1)
$(bin)/$(1): $(call objects_of,$(2)) $(test_objects)
	@mkdir -p $$(@D)
	$$(CC) $$(CFLAGS) -o $$@ $$^ $(3) $(converter_libraries)
endef

$(eval $(call test_program,step_check,selftests/step_check/*.c,-ldw))
$(eval $(call test_program,whole,selftests/helpers/whole.c,-ldw))
$(eval $(call test_program,held,selftests/helpers/held.c))
$(eval $(call test_program,requests,selftests/helpers/requests.c))
$(eval $(call test_program,probes,selftests/helpers/probes.c))
$(eval $(call test_program,same_spot,selftests/helpers/same_spot.c,-lbpf))

with_library := $(shared_library) -Wl,-rpath,\$$$$ORIGIN
$(eval $(call test_program,jit,selftests/helpers/jit.c,$(with_library)))
$(eval $(call test_program,cut_stack,selftests/helpers/cut_stack.c,$(with_library)))
$(eval $(call test_program,backtrace,selftests/helpers/backtrace.c,$(with_library)))
$(foreach name,jit profiler,$(eval $(call test_program,example-$(name),\
	examples/$(name).c,-rdynamic $(with_library))))
$(addprefix $(bin)/,jit cut_stack backtrace example-jit example-profiler): | $(bin)/$(soname)
$(OUT)/examples/%.o $(OUT)/selftests/helpers/%.o: file_cflags := -fomit-frame-pointer

include $(wildcard selftests/helpers/*.mk)
guest_programs := $(test_programs)
$(eval $(call test_program,compare_libdw,selftests/native/compare_libdw.c,-ldw))
# The harness keeps its list of tests per translation unit: one program each.
units := $(basename $(notdir $(wildcard selftests/unit/*.c)))
$(foreach name,$(units),$(eval $(call test_program,unit-$(name),\
	selftests/unit/$(name).c tools/sframed/entry.c src/module/table/state.c)))
# The kernel's harness is not written for these.
$(OUT)/selftests/unit/%.o: CPPFLAGS += -Wno-sign-compare

$(eval $(call test_program,build_table,selftests/bench/build_table.c))
$(eval $(call test_program,peak_memory,selftests/bench/peak_memory.c))

$(bin)/counter: selftests/helpers/counter.c include/uapi/sframe_unwind.h
	@mkdir -p $(@D)
	$(CC) $(filter-out -M%,$(tool_cflags)) -static -s -o $@ $<

$(bin)/cost: variant := -fomit-frame-pointer
$(bin)/cost-sframe: variant := -fomit-frame-pointer -Wa,--gsframe
$(bin)/cost-fp: variant := -fno-omit-frame-pointer
costs := $(addprefix $(bin)/,cost cost-sframe cost-fp)
$(costs): selftests/bench/cost.c selftests/lib/sampler.c tools/common/ring.c \
		| $(bin)/$(soname)
	$(CC) $(filter-out -M%,$(tool_cflags)) $(variant) -o $@ $^ \
		$(shared_library) '-Wl,-rpath,$$ORIGIN'

$(bin)/touches.so: instrumentation := -fsanitize=kernel-address \
	--param asan-instrumentation-with-call-threshold=0
$(bin)/rivals.so $(bin)/touches.so: selftests/bench/rivals.c selftests/bench/touches.c \
		$(patsubst $(OUT)/%.o,%.c,$(test_objects)) $(wildcard include/sfu/*.h src/core/*.h)
	$(CC) $(filter-out -M%,$(tool_cflags)) $(instrumentation) -shared -fPIC -Wl,-Bsymbolic \
		-o $@ $(filter %.c,$^) -ldw $(converter_libraries)

$(bin)/%.bpf.o: selftests/helpers/%.bpf.c selftests/helpers/%.h
	@mkdir -p $(@D)
	clang --target=bpf -O2 -g -Wall -Werror -I/usr/include/$(triple) -c -o $@ $<

$(bin)/$(soname): $(shared_library)
	install -D $< $@

$(bin)/sframe%: $(OUT)/sframe%
	install -D $< $@

$(OUT)/fuzz-%: $(OUT)/selftests/fuzz/%.o $(OUT)/tools/sframed/entry.o \
		$(converter_objects) $(walker_objects)
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $^ $(converter_libraries)

include selftests/programs/programs.mk
# These add to $(wide_fixtures), which may use the libraries in $(wide_root).
wide_root := /cache/wide-guest-$(ARCH)/root
include $(wildcard selftests/programs/wide/*.mk)
include selftests/programs/runtimes/runtimes.mk

# The layout that the kernel's run_kselftest.sh expects.
.PHONY: install wide runtimes benchmarks sanitized fuzzers scripts
.SECONDARY:
install: scripts $(addprefix $(bin)/,sframectl sframed counter same_spot.bpf.o) \
	$(guest_programs) $(fixtures)
wide: install $(wide_fixtures)
runtimes: install $(runtime_fixtures)
$(bin)/cost-go: selftests/bench/cost.go
	$(go_build) -o $@ $<

benchmarks: install $(costs) $(bin)/cost-go $(if $(filter x86_64,$(ARCH)),\
	$(addprefix $(bin)/,build_table peak_memory rivals.so touches.so))
sanitized: $(addprefix $(bin)/,sframectl sframed compare_libdw $(units:%=unit-%))
fuzzers: $(patsubst selftests/fuzz/%.c,$(OUT)/fuzz-%,$(wildcard selftests/fuzz/*.c))

# bpftrace's libraries take long to convert in an emulator, so that is done here,
# and guests get them as prepared tables.
tables-%: $(OUT)/sframectl
	rm -rf build/$*/install/tables
	find /cache/guest-$*/root/usr/lib -type f -size +16M -exec $< convert \
		-o build/$*/install/tables {} + >/dev/null 2>&1

suites := $(notdir $(wildcard $(addprefix selftests/,guest native wide runtimes)))
scripts:
	rm -rf $(addprefix $(OUT)/install/,$(suites))
	mkdir -p $(OUT)/install
	cp -r $(kselftest)/run_kselftest.sh $(kselftest)/kselftest examples/alerts.yml \
		$(OUT)/install
	cd selftests && cp --parents $(addsuffix /*.sh,lib bench demo $(suites)) \
		demo/orders.py \
		../$(OUT)/install
	cd $(OUT)/install && ls $(suites:%=%/*.sh) | tr / : >kselftest-list.txt
	for suite in $(suites); do \
		echo timeout=0 >$(OUT)/install/$$suite/settings; \
	done
