// SPDX-License-Identifier: GPL-2.0-only
/* Tests the tools' parsers on damaged input, and the stored formats. */
#include <fcntl.h>
#include <zlib.h>

#include "helpers.h"
#include "sframed/entry.h"

#define PROGRAM(arch) "/src/build/" arch "/install/programs/linked/lld"

static int convert_damaged(const char *path)
{
	struct blob original, copy;
	int round, i, converted = 0;
	struct sfu_table *table;
	struct error_message message;

	if (!read_whole(open(path, O_RDONLY), 1 << 20, &original, &message))
		return -1;
	for (round = 0; round < 1500; round++) {
		struct conversion conversion = { .strict = round % 2 };
		struct image *image;

		copy = (struct blob){ memcpy(allocate(original.size),
					     original.data, original.size),
				      original.size };
		for (i = 0; i < 12; i++)
			copy.data[below(copy.size)] = below(256);
		image = image_open_memory(copy.data, copy.size, &message);
		free(copy.data);
		if (image && convert(image, &conversion, &message)) {
			enum sfu_error error;

			copy = encoder_blob(&conversion.encoder);
			error = build_table(&copy, 0, image->arch,
					    &image->layout, &table);
			free(table);
			free(copy.data);
			/* The module must accept what the converter writes. */
			if (error && error != SFU_ERR_ELF_HEADERS)
				return -error;
			converted++;
		}
		encoder_release(&conversion.encoder);
		image_close(image);
	}
	free(original.data);
	return converted;
}

TEST(damaged_x86_programs)
{
	EXPECT_GT(convert_damaged(PROGRAM("x86_64")), 1000);
}

TEST(damaged_arm64_programs)
{
	EXPECT_GT(convert_damaged(PROGRAM("arm64")), 1000);
}

static bool parse_v1(const struct blob *entry, const struct entry_key *key,
		     struct sfu_answer *answer, u32 *flags)
{
	struct blob result;

	return entry_open_v1(entry, key, &result) &&
	       result_parse(&result, answer, flags);
}

/* Users keep such entries, so this layout must open in every later release. */
TEST(cache_entry_version_1)
{
	const struct entry_key key = { .identity.inode = 7,
				       .converter_revision = 1,
				       .arch = 3 };
	struct blob entry = { allocate(200 + 24 + 3), 200 + 24 + 3 };
	struct sfu_answer answer = { .id = 5 };
	struct entry_key other = key;
	u32 flags, checksum;
	size_t i;

	memcpy(entry.data, "SFUCACHE\1", 9);
	entry.data[16 + 24] = 7;
	entry.data[16 + 72] = 1;
	entry.data[16 + 76] = 3;
	entry.data[96] = ENTRY_FINAL;
	entry.data[100] = 1;
	memcpy(entry.data + 224, "abc", 3);
	checksum = crc32(0, entry.data + 16, entry.size - 16);
	memcpy(entry.data + 12, &checksum, 4);

	ASSERT_TRUE(parse_v1(&entry, &key, &answer, &flags));
	EXPECT_EQ(5, answer.id);
	EXPECT_EQ(ENTRY_FINAL, flags);
	EXPECT_EQ(1, answer.table.nr_segments);
	ASSERT_EQ(3, answer.table.sframe_size);
	EXPECT_EQ(0, memcmp((void *)answer.table.sframe, "abc", 3));

	other.identity.ctime_ns++;
	EXPECT_FALSE(parse_v1(&entry, &other, &answer, &flags));
	for (i = 0; i < entry.size; i++) {
		EXPECT_FALSE(parse_v1(&(struct blob){ entry.data, i }, &key,
				      &answer, &flags));
		entry.data[i] ^= 0x10;
		EXPECT_FALSE(parse_v1(&entry, &key, &answer, &flags));
		entry.data[i] ^= 0x10;
	}
	free(entry.data);
}

TEST(cache_entry_version_2)
{
	union {
		struct entry_header header;
		u8 bytes[96];
	} entry = { .bytes = "SFUCACHE\2" };
	u32 checksum;
	size_t i;

	ASSERT_EQ(96, sizeof(entry.header));
	entry.bytes[16] = 7;
	entry.bytes[48] = 8;
	entry.bytes[80] = 9;
	entry.bytes[84] = 10;
	entry.bytes[88] = ENTRY_FINAL;
	checksum = crc32(0, entry.bytes + 16, 80);
	memcpy(entry.bytes + 12, &checksum, 4);

	ASSERT_TRUE(entry_header_is_valid(&entry.header));
	EXPECT_EQ(7, entry.header.key.bytes[0]);
	EXPECT_EQ(8, entry.header.table.bytes[0]);
	EXPECT_EQ(9, entry.header.result_size);
	EXPECT_EQ(10, entry.header.result_checksum);
	EXPECT_EQ(ENTRY_FINAL, entry.header.flags);
	for (i = 0; i < sizeof(entry); i++) {
		entry.bytes[i] ^= 0x10;
		EXPECT_FALSE(entry_header_is_valid(&entry.header));
		entry.bytes[i] ^= 0x10;
	}
}

/* Programs are built against these, so they must never change. */
TEST(abi_version_1)
{
	EXPECT_EQ(0xc020b9e0, SFU_IOC_STATUS);
	EXPECT_EQ(0x4004b9e1, SFU_IOC_SYNC);
	EXPECT_EQ(0xc1a8b9e2, SFU_IOC_NEXT_FILE);
	EXPECT_EQ(0xc088b9e3, SFU_IOC_LOAD);
	EXPECT_EQ(0x4004b9e4, SFU_IOC_ATTACH);
	EXPECT_EQ(0x8150b9e5, SFU_IOC_TAKE);
	EXPECT_EQ(0x4008b9e6, SFU_IOC_OPEN);
	EXPECT_EQ(0xc088b9e7, SFU_IOC_ANSWER);
	EXPECT_EQ(0x4030b9f0, SFU_IOC_REGISTER);
	EXPECT_EQ(0x4008b9f1, SFU_IOC_UNREGISTER);
	EXPECT_EQ(0x4020b9f2, SFU_IOC_BACKTRACE);
}

TEST(printable_names)
{
	static const char *const cases[][2] = {
		{ "plain \xe2\x82\xac \xf0\x9f\x98\x80",
		  "plain \xe2\x82\xac \xf0\x9f\x98\x80" },
		{ "\t\x7f\\", "\\x09\\x7f\\x5c" },
		{ "\xc2\x9b", "\\xc2\\x9b" },
		{ "\xc0\xaf\xe2\x82", "\\xc0\\xaf\\xe2\\x82" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		char *text = printable(cases[i][0]);

		EXPECT_STREQ(cases[i][1], text);
		free(text);
	}
}

TEST_HARNESS_MAIN
