# SPDX-License-Identifier: GPL-2.0-only
# For selftests/wide/assembly.sh.

wide_libraries := $(wide_root)/usr/lib/$(triple)
wide_fixtures += $(programs)/wide/kernels
$(programs)/wide/kernels: $(from)/wide/kernels.c $(from)/marks.h
	@mkdir -p $(@D)
	$(CC) $(flags) -idirafter $(wide_root)/usr/include \
		-idirafter $(wide_root)/usr/include/$(triple) -o $@ $< \
		$(wide_libraries)/openblas-pthread/libopenblas.so.0 \
		$(wide_libraries)/libjpeg.so.62 -Wl,-z,now,--allow-shlib-undefined \
		-Wl,-rpath,/usr/lib/$(triple)/openblas-pthread
