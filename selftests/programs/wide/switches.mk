# SPDX-License-Identifier: GPL-2.0-only
# For selftests/wide/switches.sh, go.sh and guesses.sh.

hot := $(from)/wide/hot.h $(from)/marks.h

wide_fixtures += $(programs)/wide/switches
$(programs)/wide/switches: $(from)/wide/switches.c $(from)/wide/segments.S $(hot)
	@mkdir -p $(@D)
	$(CC) $(flags) -idirafter $(wide_root)/usr/include/$(triple) -o $@ \
		$(filter-out %.h,$^) $(wide_root)/usr/lib/$(triple)/libffi.so.8 -Wl,-z,now

wide_fixtures += $(programs)/wide/unknown_code
$(programs)/wide/unknown_code: $(from)/wide/unknown_code.c $(hot)
	@mkdir -p $(@D)
	$(CC) $(flags) -o $@ $<

wide_fixtures += $(programs)/wide/spin.so
$(programs)/wide/spin.so: $(from)/wide/spin_library.c $(hot)
	@mkdir -p $(@D)
	$(CC) $(flags) -shared -fPIC -o $@ $<

ifeq ($(ARCH),arm64)
# The two compilers lay out such frames differently.
wide_fixtures += $(programs)/wide/vectors-gcc $(programs)/wide/vectors-clang
$(programs)/wide/vectors-%: $(from)/wide/vectors.c $(hot)
	@mkdir -p $(@D)
	$(if $(filter gcc,$*),$(CC),$(clang)) $(flags) -march=armv8.2-a+sve -o $@ $<
emulator := qemu-aarch64 -L $(wide_root)
endif

ocaml_library = $(wildcard $(wide_root)/usr/lib/$(triple)/ocaml/[0-9]*)
effects := $(addprefix $(programs)/wide/,effects effects-large)
wide_fixtures += $(effects)
$(programs)/wide/effects-large: variant := -DLARGE
$(effects): $(programs)/wide/%: $(from)/wide/effects.ml $(from)/wide/effects_stubs.c $(hot)
	@mkdir -p $(@D) $(OUT)/ocaml/$*
	cp $< $(OUT)/ocaml/$*
	$(CC) $(flags) $(variant) -I$(ocaml_library) -c -o $(OUT)/ocaml/$*/stubs.o $(word 2,$^)
	OCAMLLIB=$(ocaml_library) $(emulator) $(wide_root)/usr/bin/ocamlopt.opt -g \
		-o $@ $(addprefix $(OUT)/ocaml/$*/,effects.ml stubs.o)

go_switches := $(from)/wide/go_switches
wide_fixtures += $(addprefix $(programs)/wide/go-,plain pie)
$(programs)/wide/go-pie: go_flags := -buildmode=pie -ldflags=-w
$(programs)/wide/go-%: $(wildcard $(go_switches)/*) $(hot)
	@mkdir -p $(@D)
	cd $(go_switches) && GOCACHE=/cache/go CGO_ENABLED=1 CC=$(CC) GOTOOLCHAIN=local \
		GOARCH=$(subst x86_64,amd64,$(ARCH)) \
		go build -buildvcs=false $(go_flags) -o $(abspath $@)

wide_fixtures += $(programs)/wide/go-stripped
$(programs)/wide/go-stripped: $(programs)/wide/go-pie
	$(strip_sections) $< $@
