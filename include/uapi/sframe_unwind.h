/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The devices of sframe_unwind.ko, which Documentation/abi.rst describes. The
 * control device needs CAP_SYS_ADMIN in the initial user namespace. The other is
 * open to all, and concerns only the caller's own address space, or that of a thread
 * which it traces.
 *
 * Later versions only add: ioctls, flags, counters, and meanings for reserved
 * fields, which must be zero until then.
 */
#ifndef _UAPI_SFRAME_UNWIND_H
#define _UAPI_SFRAME_UNWIND_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define SFU_ABI_VERSION 3
#define SFU_CONTROL_NAME "sframe_unwind"
#define SFU_CONTROL_PATH "/dev/" SFU_CONTROL_NAME
#define SFU_SELF_NAME "sframe_unwind_self"
#define SFU_SELF_PATH "/dev/" SFU_SELF_NAME

#define SFU_NAME_SIZE 256
#define SFU_REASON_SIZE 96

struct sfu_counter {
	char name[40];
	__u64 value;
};

#define SFU_STATUS_TRACKING 0x1
#define SFU_STATUS_DAEMON 0x2
#define SFU_STATUS_NAMES 0x4
#define SFU_STATUS_RUNTIMES 0x8

/* Optional features, which a kernel may lack the means for. */
#define SFU_FEATURE_DEFERRAL 0x1
#define SFU_FEATURE_FTRACE_STACKS 0x2
#define SFU_FEATURE_PERF_DEFER 0x4

struct sfu_status {
	__u32 abi_version;
	__u32 flags;
	__u32 features; /* working */
	__u32 lost_features; /* this kernel has a use for them, but they fail */
	__aligned_u64 counters; /* in: address of an array of sfu_counter */
	__u32 nr_counters; /* in: its length; out: how many exist */
	__u32 reserved;
};

/* Differs between any two versions of any two files, if SFU_FILE_STABLE. */
struct sfu_identity {
	__u8 filesystem_uuid[16];
	__u32 filesystem_magic;
	__u32 device;
	__u64 inode;
	__u64 size;
	__s64 mtime_ns;
	__s64 ctime_ns;
	__u32 generation;
	__u32 head_hash; /* of the file's first bytes, once they are read */
};

#define SFU_FILE_VDSO 0x1 /* no file: the same image in every 64-bit process */
#define SFU_FILE_STABLE 0x2 /* no user can forge the identity */
#define SFU_FILE_URGENT 0x4 /* a walk has missed it, or a task waits */

struct sfu_request {
	__u64 id;
	__u32 flags;
	__u32 owner; /* the user on whose account the file goes */
	struct sfu_identity identity;
	char name[SFU_NAME_SIZE]; /* for messages only; any bytes */
};

struct sfu_request2 {
	struct sfu_request request;
	__u64 account; /* the user or container that maps the file; 0 for root */
	/* Those of whoever opened the file. FUSE may refuse to serve any others. */
	__u32 fsuid, fsgid;
};

struct sfu_code_segment {
	__u64 address;
	__u64 offset;
	__u64 size;
};

/* An SFrame section that is taken to lie at address 0 of its file. */
struct sfu_table_data {
	__aligned_u64 sframe;
	__u64 sframe_size;
	__aligned_u64 segments; /* sfu_code_segment, in order of offset */
	__u32 nr_segments;
	__u32 reserved;
};

struct sfu_answer {
	__u64 id;
	struct sfu_table_data table; /* all zero if there is none */
	char reason[SFU_REASON_SIZE]; /* in: why none; out: why refused */
};

#define SFU_DIGEST_SIZE 32

#define SFU_ANSWER_DIGEST 0x1 /* equal digests stand for equal tables */
#define SFU_ANSWER_TEMPORARY 0x2 /* no table now, but ask again later */

struct sfu_answer2 {
	struct sfu_answer answer;
	__u8 digest[SFU_DIGEST_SIZE];
	__u32 flags;
	__u32 reserved;
};

struct sfu_load {
	__s32 fd;
	__u32 reserved;
	struct sfu_table_data table;
	char reason[SFU_REASON_SIZE]; /* out: why refused */
};

enum sfu_table_source {
	SFU_SOURCE_NONE,
	SFU_SOURCE_NATIVE,
	SFU_SOURCE_DAEMON,
	SFU_SOURCE_LOADED,
};

enum sfu_table_state {
	SFU_STATE_NONE,
	SFU_STATE_PENDING,
	SFU_STATE_RESIDENT,
	SFU_STATE_EVICTED,
};

struct sfu_file_info {
	__u64 cursor; /* in: 0, or what the last call left here */
	__u32 state;
	__u32 source;
	__u64 table_bytes;
	__u64 rows;
	__u64 code_bytes;
	__u64 covered_bytes;
	__u64 inode;
	__u64 cut_stacks; /* walks that were cut in this file */
	__u32 owner;
	__u32 reserved;
	char name[SFU_NAME_SIZE];
	char reason[SFU_REASON_SIZE]; /* the last refusal, if any */
};

/* A token is a frame that stands for a function. No memory has such an address. */
#define SFU_TOKEN_START 0x7000000000000000ull
#define SFU_TOKEN_SPAN 0x0100000000000000ull
#define SFU_TOKEN_UNNAMED (SFU_TOKEN_START + 1)
#define sfu_is_token(frame) ((frame) - SFU_TOKEN_START < SFU_TOKEN_SPAN)

#define SFU_NAME_TEXT_SIZE 488

/* What the two parts of a name are. */
enum sfu_name_kind {
	SFU_NAME_PLAIN = 1, /* the name, and nothing */
	SFU_NAME_PYTHON, /* a qualified name, and a file */
	SFU_NAME_JAVA, /* a method, and a class */
};

/* The process has chosen these bytes, so they may be anything. */
struct sfu_name {
	__u64 start;
	__u32 size;
	__u32 kind;
	__u16 sizes[2]; /* of each part, in bytes */
	__u16 widths[2]; /* of its characters */
	__u8 text[SFU_NAME_TEXT_SIZE];
};

#define SFU_NAMES_REFUSE 0x1 /* in: name no more of the last call's process */
#define SFU_NAMES_FIRST \
	0x2 /* out: earlier names of real addresses do not hold */

struct sfu_names_request {
	__aligned_u64 names; /* in: address of an array of sfu_name */
	__u32 count; /* in: its length; out: how many were stored */
	__u32 flags;
	__u32 pid; /* out: of the process that they all belong to */
	__u32 owner; /* out: the user who may read them */
};

#define SFU_IOCTL_TYPE 0xb9

#define SFU_IOC_STATUS _IOWR(SFU_IOCTL_TYPE, 0xe0, struct sfu_status)
/* Takes the time-out in milliseconds. */
#define SFU_IOC_SYNC _IOW(SFU_IOCTL_TYPE, 0xe1, __u32)
#define SFU_IOC_NEXT_FILE _IOWR(SFU_IOCTL_TYPE, 0xe2, struct sfu_file_info)
#define SFU_IOC_LOAD _IOWR(SFU_IOCTL_TYPE, 0xe3, struct sfu_load)

/* For the daemon. ATTACH takes the ABI version that it was built for. */
#define SFU_IOC_ATTACH _IOW(SFU_IOCTL_TYPE, 0xe4, __u32)
#define SFU_IOC_TAKE _IOR(SFU_IOCTL_TYPE, 0xe5, struct sfu_request)
/* Takes a request's id, and returns a read-only descriptor of its file. */
#define SFU_IOC_OPEN _IOW(SFU_IOCTL_TYPE, 0xe6, __u64)
#define SFU_IOC_ANSWER _IOWR(SFU_IOCTL_TYPE, 0xe7, struct sfu_answer)
/* Since version 2. */
#define SFU_IOC_TAKE2 _IOR(SFU_IOCTL_TYPE, 0xe8, struct sfu_request2)
#define SFU_IOC_ANSWER2 _IOWR(SFU_IOCTL_TYPE, 0xe9, struct sfu_answer2)
/* Since version 3. Functions are named while a descriptor is attached. */
#define SFU_IOC_ATTACH_NAMES _IO(SFU_IOCTL_TYPE, 0xea)
#define SFU_IOC_TAKE_NAMES _IOWR(SFU_IOCTL_TYPE, 0xeb, struct sfu_names_request)

/* The rest is for SFU_SELF_PATH. */

#define SFU_MAX_REGISTRATIONS 8192
#define SFU_MIN_SLICE_SHIFT 12
#define SFU_MAX_BACKTRACE 8192

/* Lets a JIT change its rules without a system call. */
struct sfu_jit_directory {
	__u64 epoch; /* raised before a table that was here is overwritten */
	__u64 slices[]; /* each 0, or the address of a table */
};

struct sfu_jit_range {
	__u64 start;
	__u64 size;
	__aligned_u64 sframe;
	__u64 sframe_size;
	__aligned_u64 directory; /* 0, or the address of an sfu_jit_directory */
	__u32 slice_shift; /* with a directory: log2 of the bytes in a slice */
	__u32 reserved;
};

struct sfu_jit_query {
	struct sfu_jit_range range; /* in: an address, as its start */
	__s32 tid; /* of a thread that the caller traces with ptrace() */
	__u32 reserved;
};

/* The fields of the tracepoint sframe_walk_end. */
struct sfu_walk_end {
	__u64 ip, pc; /* the innermost frame, and the last */
	__u64 offset, inode; /* of pc's file; 0 if it has none */
	__u32 frames,
		guessed; /* how many there are, and how many had no rule */
	char reason[16];
	char process[16];
	char binary[SFU_NAME_SIZE]; /* empty if another account has named it */
};

struct sfu_trace_info {
	__u32 id; /* of that tracepoint, for perf_event_open() */
	__u32 offset; /* of struct sfu_walk_end in its raw data */
	__u32 flags; /* SFU_STATUS_* */
	__u32 reserved;
};

struct sfu_backtrace_request {
	__aligned_u64 frames; /* the address of an array of __u64 */
	__aligned_u64 context; /* that of a struct sigcontext, or 0 for "here" */
	__u32 max_frames;
	__u32 skip; /* innermost frames to leave out */
	__u64 reserved;
};

#define SFU_IOC_REGISTER _IOW(SFU_IOCTL_TYPE, 0xf0, struct sfu_jit_range)
/* Takes the start of a registered range. */
#define SFU_IOC_UNREGISTER _IOW(SFU_IOCTL_TYPE, 0xf1, __u64)
/* Returns the number of frames stored. */
#define SFU_IOC_BACKTRACE \
	_IOW(SFU_IOCTL_TYPE, 0xf2, struct sfu_backtrace_request)
/* Since version 3. Finds the registered range around an address. */
#define SFU_IOC_QUERY _IOWR(SFU_IOCTL_TYPE, 0xf3, struct sfu_jit_query)
#define SFU_IOC_TRACE_INFO _IOR(SFU_IOCTL_TYPE, 0xf4, struct sfu_trace_info)

#endif /* _UAPI_SFRAME_UNWIND_H */
