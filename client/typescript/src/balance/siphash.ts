/** SipHash-1-3 with a key of zeros, which is what Rust's `DefaultHasher` computes. */

const WORD_BYTES = 8;

function add(left: bigint, right: bigint): bigint {
  return BigInt.asUintN(64, left + right);
}

function rotate(word: bigint, bits: bigint): bigint {
  return BigInt.asUintN(64, (word << bits) | (word >> (64n - bits)));
}

export function sipHash(bytes: Buffer): bigint {
  let v0 = 0x736f6d6570736575n;
  let v1 = 0x646f72616e646f6dn;
  let v2 = 0x6c7967656e657261n;
  let v3 = 0x7465646279746573n;

  function round(): void {
    v0 = add(v0, v1);
    v1 = rotate(v1, 13n) ^ v0;
    v0 = rotate(v0, 32n);
    v2 = add(v2, v3);
    v3 = rotate(v3, 16n) ^ v2;
    v0 = add(v0, v3);
    v3 = rotate(v3, 21n) ^ v0;
    v2 = add(v2, v1);
    v1 = rotate(v1, 17n) ^ v2;
    v2 = rotate(v2, 32n);
  }

  // The last word is padded with zeros, and ends in the length.
  const padded = Buffer.alloc(bytes.length - (bytes.length % WORD_BYTES) + WORD_BYTES);
  bytes.copy(padded);
  padded[padded.length - 1] = bytes.length & 0xff;

  for (let at = 0; at < padded.length; at += WORD_BYTES) {
    const word = padded.readBigUInt64LE(at);
    v3 ^= word;
    round();
    v0 ^= word;
  }
  v2 ^= 0xffn;
  round();
  round();
  round();
  return v0 ^ v1 ^ v2 ^ v3;
}
