// SPDX-License-Identifier: GPL-2.0-only
/*
 * Goes through OpenSSL's hand-written assembly, whose CFI is the oddest there is.
 * Given the names of ciphers and digests, it steps through little but those.
 */
#include <stddef.h>

#include "marks.h"

/* The few declarations needed, so that the tests do without its headers. */
void *EVP_MD_fetch(void *context, const char *name, const char *properties);
int EVP_Digest(const void *data, size_t size, void *out, unsigned int *out_size,
	       const void *type, void *engine);
void *EVP_MD_CTX_new(void);
int EVP_DigestInit(void *context, const void *type);
int EVP_DigestUpdate(void *context, const void *data, size_t size);
void *EVP_CIPHER_fetch(void *context, const char *name, const char *properties);
void *EVP_CIPHER_CTX_new(void);
int EVP_CipherInit(void *context, const void *type, const void *key,
		   const void *iv, int encrypt);
int EVP_CipherUpdate(void *context, void *out, int *out_size, const void *in,
		     int size);
void *BN_bin2bn(const void *bytes, int size, void *number);
void *BN_CTX_new(void);
int BN_mod_exp(void *result, const void *a, const void *p, const void *m,
	       void *context);
int BN_mod_exp_mont_consttime(void *result, const void *a, const void *p,
			      const void *m, void *context, void *mont);

#define NR_DIGESTS 5
#define NR_CIPHERS 7

static const char *const digest_names[NR_DIGESTS] = { "MD5", "SHA1", "SHA256",
						      "SHA512", "SHA3-256" };
static const char *const cipher_names[NR_CIPHERS] = {
	"AES-128-CBC", "AES-128-CTR",	   "AES-256-GCM",      "AES-128-XTS",
	"AES-128-OCB", "CAMELLIA-128-CBC", "ChaCha20-Poly1305"
};
static void *digests[NR_DIGESTS], *ciphers[NR_CIPHERS];
static unsigned char in[1024], out[1100];

static KEEP int work(void)
{
	void *context = EVP_CIPHER_CTX_new(), *numbers = BN_CTX_new();
	void *a = BN_bin2bn(in + 4, 100, NULL), *p = BN_bin2bn(in + 8, 1, NULL);
	void *result = BN_bin2bn(in, 1, NULL);
	int i, size, fine = 1;

	for (i = 0; i < NR_DIGESTS; i++)
		fine &= EVP_Digest(in, sizeof(in), out, NULL, digests[i], NULL);
	for (i = 0; i < 2 * NR_CIPHERS; i++)
		fine &= EVP_CipherInit(context, ciphers[i / 2], in, in + 64,
				       i % 2) &&
			EVP_CipherUpdate(context, out, &size, in, sizeof(in));
	for (size = 104; size <= 128; size += 24)
		fine &= BN_mod_exp(result, a, p, BN_bin2bn(in + 2, size, NULL),
				   numbers) &&
			BN_mod_exp_mont_consttime(result, a, p,
						  BN_bin2bn(in + 2, size, NULL),
						  numbers, NULL);
	return fine;
}

/* Long enough for the widest loops, and not a whole number of their rounds. */
#define BRIEF_SIZE 592

static KEEP int run_cipher(void *context, int encrypt)
{
	int size;

	return EVP_CipherInit(context, NULL, in, in + 64, encrypt) &&
	       EVP_CipherUpdate(context, out, &size, in, BRIEF_SIZE);
}

/* Inlined, since a mark must be in main(). */
static inline __attribute__((always_inline)) int run_briefly(const char *name)
{
	void *cipher = EVP_CIPHER_fetch(NULL, name, NULL);
	void *context = cipher ? EVP_CIPHER_CTX_new() : EVP_MD_CTX_new();
	int fine = 1, encrypt;

	if (!cipher) {
		if (!EVP_DigestInit(context, EVP_MD_fetch(NULL, name, NULL)))
			return 0;
		STEPPED(fine = EVP_DigestUpdate(context, in, 200));
	}
	for (encrypt = 0; cipher && encrypt < 2; encrypt++) {
		fine &= EVP_CipherInit(context, cipher, NULL, NULL, encrypt);
		STEPPED(fine &= run_cipher(context, encrypt));
	}
	return fine;
}

int main(int argc, char **argv)
{
	int i, fine = 1;

	for (i = 0; i < (int)sizeof(in); i++)
		in[i] = i * 37;
	for (i = 1; i < argc; i++)
		fine &= run_briefly(argv[i]);
	if (argc > 1)
		return !fine;
	for (i = 0; i < NR_DIGESTS; i++)
		digests[i] = EVP_MD_fetch(NULL, digest_names[i], NULL);
	for (i = 0; i < NR_CIPHERS; i++)
		ciphers[i] = EVP_CIPHER_fetch(NULL, cipher_names[i], NULL);
	STEPPED(fine = work());
	return !fine;
}
