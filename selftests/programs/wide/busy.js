// SPDX-License-Identifier: GPL-2.0-only
// Works for ever in V8's parser, interpreter, compilers and collector, and in
// Node's own libraries.
const crypto = require("crypto");
const zlib = require("zlib");

function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function round(number) {
  const items = Array.from({ length: 500 }, (_, i) => ({ key: (i * 7919) % 503 }));
  const text = JSON.stringify(items.sort((a, b) => a.key - b.key));

  JSON.parse(text.replace(/"key":(\d+)/g, (_, digits) => `"k":${digits}`));
  crypto.createHash("sha256").update(zlib.deflateSync(text)).digest();
  new Function("f", `return f(18) + ${number}`)(fibonacci);
  setImmediate(round, number + 1);
}

round(0);
