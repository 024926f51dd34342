// SPDX-License-Identifier: GPL-2.0-only
// Calls, allocation and collection, for as many seconds as the argument says.
const make = (i) => ({ number: i, text: String(i), list: [i, i / 3] });
const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));

const kept = new Array(20000);
for (const end = Date.now() + 1000 * process.argv[2]; Date.now() < end; ) {
	for (let i = 0; i < kept.length; i++)
		kept[i] = make(i);
	fibonacci(24);
}
