declare module "cloudflare:workers" {
  export function waitUntil(promise: Promise<unknown>): void;
}

/** Its readable side has a length, and fails if it is closed short of that. */
declare class FixedLengthStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(length: number);
}
