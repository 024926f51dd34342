/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The binary layout of SFrame and of our extension to it. See
 * Documentation/formats.rst.
 */
#ifndef _SFU_FORMAT_H
#define _SFU_FORMAT_H

#define SFRAME_SEGMENT_TYPE 0x6474e554
#define SFRAME_MAGIC 0xdee2

/* Header */
#define SFRAME_HEADER_SIZE 28
#define SFRAME_AT_VERSION 2
#define SFRAME_AT_FLAGS 3
#define SFRAME_AT_ABI 4
#define SFRAME_AT_FIXED_FP 5
#define SFRAME_AT_FIXED_RA 6
#define SFRAME_AT_AUX_SIZE 7
#define SFRAME_AT_NR_FUNCTIONS 8
#define SFRAME_AT_NR_ROWS 12
#define SFRAME_AT_DATA_SIZE 16
#define SFRAME_AT_INDEX_OFFSET 20
#define SFRAME_AT_DATA_OFFSET 24

#define SFRAME_SORTED 0x1
#define SFRAME_FRAME_POINTER 0x2
#define SFRAME_FIELD_RELATIVE 0x4

/* Function descriptors */
#define SFRAME_V1_ENTRY_SIZE 17
#define SFRAME_V2_ENTRY_SIZE 20
#define SFRAME_V3_ENTRY_SIZE 16
#define SFRAME_V3_ATTRIBUTES_SIZE 5

#define SFRAME_INFO_START_WIDTH 0x0f
#define SFRAME_INFO_REPEATS 0x10
#define SFRAME_INFO_KEY_B 0x20
#define SFRAME_INFO_SIGNAL 0x80
#define SFRAME_INFO2_TYPE 0x1f

#define SFRAME_TYPE_DEFAULT 0
#define SFRAME_TYPE_FLEX 1

/* Rows */
#define SFRAME_ROW_SP_BASED 0x01
#define SFRAME_ROW_COUNT_SHIFT 1
#define SFRAME_ROW_WIDTH_SHIFT 5
#define SFRAME_ROW_SIGNED_RA 0x80
#define SFRAME_MAX_WORDS 15

#define SFRAME_FLEX_REGISTER 0x1
#define SFRAME_FLEX_DEREF 0x2
#define SFRAME_FLEX_RESERVED 0x4
#define SFRAME_FLEX_REGISTER_SHIFT 3

/*
 * Our extension applies only if the auxiliary header holds this magic number.
 */
#define SFU_EXT_MAGIC 0x554653 /* "SFU", followed by the version byte */
#define SFU_EXT_VERSION 2
#define SFU_EXT_HEADER_SIZE 4

/* Notes on the callee-saved registers precede the attributes. */
#define SFU_EXT_INFO2_NOTES 0x80
#define SFU_EXT_TYPE 31 /* flex rows that start with extra words */

#define SFU_EXT_CLONE 0x1
#define SFU_EXT_FP_LOST 0x2
#define SFU_EXT_INDEXED 0x4
#define SFU_EXT_INDEX_SHIFT 3
#define SFU_EXT_INDEX_MASK 0x3f
#define SFU_EXT_V1_OPTIONS 0xff
/* Since version 2. Each of the first four adds words, in this order. */
#define SFU_EXT_SCALE 0x200
#define SFU_EXT_DEPTH 0x400
#define SFU_EXT_POINTER 0x800
#define SFU_EXT_LINK 0x1000
#define SFU_EXT_DETACHES 0x2000
#define SFU_EXT_V2_OPTIONS 0x3fff

#define SFU_EXT_DEFAULT_SCALE 8
#define SFU_EXT_LOADS_SHIFT 5
#define SFU_EXT_V1_RBX_LOST 255

/* In version 2: the bytes of a function's layout, and of each row's note. */
#define SFU_EXT_LAYOUT_SIZE(arch) ((arch) == SFU_X86_64 ? 5u : 8u)
#define SFU_EXT_NOTE_SIZE(arch) ((arch) == SFU_X86_64 ? 1u : 2u)

#endif /* _SFU_FORMAT_H */
