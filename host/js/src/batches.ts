// Lets concurrent requests share commits. Those that arrive during one commit go into the next.

import { hasKind, LakeletError } from "./errors.js";
import { type Sustain, Turns } from "./waiting.js";

const MOST_MEMBERS = 1000;

export interface Member<Answer> {
  readonly bytes: number;
  /** No batch has one twice. */
  readonly key?: string | undefined;
  outcome?: Answer | Error | undefined;
}

export interface BatchWork<M> {
  mostBytes: number;
  /** Answers at least one member, or throws. Gives the order in which to try the others. */
  attempt(members: M[]): Promise<M[]>;
  /** May answer those that wait, now that a batch is settled. */
  settled?(batch: M[], waiting: M[]): void;
}

export class Batches<Answer extends object, M extends Member<Answer>> {
  readonly turns: Turns;
  #waiting: M[] = [];

  constructor(
    sustain: Sustain,
    private readonly work: BatchWork<M>,
  ) {
    this.turns = new Turns(sustain);
  }

  async submit(member: M): Promise<Answer> {
    // Requests take turns to lead, so no commit depends on one that has been answered.
    let batch: M[] = [];
    const lead = async () => {
      while (!member.outcome) await this.#settle((batch = this.#takeBatch()));
      return member.outcome;
    };
    this.#waiting.push(member);
    const outcome = await this.turns.run(lead, () => {
      fail(batch, new LakeletError("unknown-outcome", "the request that led this commit was ended"));
    });
    if (outcome instanceof Error) throw outcome;
    return outcome;
  }

  /** The oldest members. */
  #takeBatch(): M[] {
    const [batch, keys] = [new Set<M>(), new Set<string>()];
    let bytes = 0;
    for (const member of this.#waiting) {
      if (member.key !== undefined && keys.has(member.key)) continue;
      bytes += member.bytes;
      if (batch.size === MOST_MEMBERS || (batch.size && bytes > this.work.mostBytes)) break;
      batch.add(member);
      if (member.key !== undefined) keys.add(member.key);
    }
    this.#waiting = this.#waiting.filter((member) => !batch.has(member));
    return [...batch];
  }

  /** Answers every member of the batch. */
  async #settle(batch: M[]): Promise<void> {
    let left = batch;
    try {
      while (left.length) left = unanswered(await this.work.attempt(left));
    } catch (error) {
      // Nothing was committed, and any one of them may be the cause.
      if (left.length > 1 && hasKind(error, "invalid-input", "sandbox")) {
        const half = Math.ceil(left.length / 2);
        for (const some of [left.slice(0, half), left.slice(half)]) await this.#settle(unanswered(some));
      }
      fail(left, error as Error);
    }
    this.work.settled?.(batch, this.#waiting);
    this.#waiting = unanswered(this.#waiting);
  }
}

function unanswered<M extends Member<unknown>>(members: M[]): M[] {
  return members.filter(({ outcome }) => !outcome);
}

function fail(members: Member<unknown>[], error: Error): void {
  for (const member of members) member.outcome ??= error;
}
