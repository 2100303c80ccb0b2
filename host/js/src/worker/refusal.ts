// The errors that arise outside the component, in the service's form.

import { hasKind, LakeletError } from "../errors.js";

export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly kind: string,
    message: string,
  ) {
    super(message);
  }
}

function refusalOf(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (hasKind(error, "unknown-outcome")) {
    return new Refusal(504, error.kind, `${error.message}; repeat the request with the same Idempotency-Key`);
  }
  if (error instanceof LakeletError)
    return new Refusal(error.kind === "sandbox" ? 500 : 503, error.kind, error.message);
  console.error(error);
  return new Refusal(500, "internal", "the worker failed; repeat with the same Idempotency-Key");
}

export function responseTo(error: unknown): Response {
  const { status, kind, message } = refusalOf(error);
  if (status >= 500) console.error(message);
  return Response.json({ error: { kind, message } }, { status, headers: status > 500 ? { "retry-after": "1" } : {} });
}
