// SPDX-License-Identifier: GPL-2.0-only
// C++ exceptions in flight: thrown, cleaned up after, rethrown and caught.
#include <map>
#include <stdexcept>
#include <string>

#include "marks.h"

static KEEP void thrower(int depth)
{
	std::string cleaned_up(40, 'x');

	if (!depth)
		throw std::runtime_error(cleaned_up);
	thrower(depth - 1);
	USE(0);
}

static KEEP void rethrower()
{
	try {
		thrower(1);
	} catch (...) {
		USE(0);
		throw;
	}
}

static KEEP int catcher(int rounds)
{
	std::map<std::string, int> caught;

	for (int i = 0; i < rounds; i++) {
		try {
			rethrower();
		} catch (const std::exception &error) {
			caught[error.what() + std::to_string(i)]++;
		}
	}
	return caught.size();
}

int main(int argc, char **argv)
{
	int rounds = argc > 1 ? atoi(argv[1]) : 1, caught;

	STEPPED(caught = catcher(rounds));
	return caught != rounds;
}
