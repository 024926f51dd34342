#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# probe.sh HEADER SYMVERS COMPILER...: writes a HEADER that defines SFU_HAVE_NAME
# for each feature that the target kernel has.
#
# The kernel's headers are slow to read, so all probes share one file, in which
# each passes for a file of its own name. Those that the compiler complains of
# are dropped, until it accepts the rest.
set -eu
header=$1 symvers=$2
shift 2

# A name, and statements that compile only where the kernel has that feature.
probes='
AUPROBE			current->utask->auprobe = NULL
DEFER_CALLCHAIN		((struct perf_event_attr *)p)->defer_callchain = 0
EXEC_STATE		p = (void *)&current->exec_state
FILE_USER_INODE		file_user_inode(p)
FILE_USER_PATH		file_user_path(p)
FTRACE_REGS		p = ftrace_get_regs((struct ftrace_regs *)p)
FTRACE_REGS_API		struct ftrace_regs *r = p; p = (void *)ftrace_regs_get_argument(r, 0)
FUSE_MAGIC		(void)FUSE_SUPER_MAGIC
GET_CTIME		inode_get_ctime(p)
GET_MTIME		inode_get_mtime(p)
HRTIMER_SETUP		hrtimer_setup(p, NULL, 0, 0)
IRQ_WORK_INIT_HARD	*(struct irq_work *)p = IRQ_WORK_INIT_HARD(NULL)
NMI_TASK_WORK		(void)TWA_NMI_CURRENT
ONE_PERF_CONTEXT	current->perf_event_ctxp = NULL
PREPARE_HEADER		perf_prepare_header(p, p, p, p)
RECURSION_SAFE		(void)FTRACE_OPS_FL_RECURSION_SAFE
SAMPLE_FLAGS		((struct perf_sample_data *)p)->sample_flags = 0
SHRINKER_ALLOC		p = shrinker_alloc(0, "name")
SHRINKER_NAME		return register_shrinker(p, "name")
SVE_VL_ACCESSOR		thread_get_sve_vl(p)
TASK_CALL_FUNC		task_call_func(p, NULL, p)
TASK_FREEZABLE		(void)TASK_FREEZABLE
TASK_IS_RUNNING		return task_is_running(current)
UNWIND_USER		(void)sizeof(struct unwind_stacktrace)
USER_WORKER		(void)PF_USER_WORKER
VMA_ITERATOR		VMA_ITERATOR(vmas, current->mm, 0); p = vma_next(&vmas)
VMA_LOOKUP		p = vma_lookup(p, 0)
'

# A name, and the symbol that modules may use where the kernel has that feature.
exports='
FPUT_SYNC		__fput_sync
FTRACE_FREE_FILTER	ftrace_free_filter
INT_ACTIVE_MEMCG	int_active_memcg
TASK_WORK_ADD		task_work_add
'
case "$*" in
*-DSFU_MAINLINE_EXPORTS*) exports=$(echo "$exports" | grep -v TASK_WORK_ADD) ;;
esac

source_code() {
	for name in fs ftrace hrtimer irq_work magic mm perf_event sched shrinker \
		task_work unwind_user_types uprobes; do
		echo "#if __has_include(<linux/$name.h>)"
		echo "#include <linux/$name.h>"
		echo '#endif'
	done
	echo "$probes" | while read -r name statements; do
		[ -n "$name" ] || continue
		echo "#line 1 \"SFU_HAVE_$name\""
		echo "long has_$name(void *p); long has_$name(void *p) { $statements; return 0; }"
	done
}

[ -e "$symvers" ] || { echo "sframe_unwind needs the kernel's $symvers" >&2; exit 1; }
while :; do
	status=0
	complaints=$(source_code | "$@" -fsyntax-only \
		-DKBUILD_MODNAME='"probe"' -DKBUILD_BASENAME='"probe"' -x c - 2>&1) ||
		status=$?
	missing=$(echo "$complaints" | sed -n 's/^SFU_HAVE_\([A-Z0-9_]*\):.*/^\1[[:blank:]]/p')
	[ -n "$missing" ] || break
	probes=$(echo "$probes" | grep -ve "$missing" || true)
done
if [ "$status" != 0 ]; then
	printf '%s\n' "$complaints" "sframe_unwind cannot compile this kernel's headers" >&2
	exit 1
fi

{
	echo "$probes"
	echo "$exports" | while read -r name symbol; do
		[ -z "$name" ] || ! grep -qw "$symbol" "$symvers" || echo "$name"
	done
} | sed -n 's/^\([A-Z0-9_]\{1,\}\).*/#define SFU_HAVE_\1 1/p' >"$header"
