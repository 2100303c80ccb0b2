import { invalid } from "../errors.js";
import type { Resource } from "./protocol.js";
import type { Generation, Session } from "./session.js";

type Method<Kind, Name extends keyof Kind> = Extract<Kind[Name], (...args: never[]) => unknown>;
type Arguments<Kind, Name extends keyof Kind> = Parameters<Method<Kind, Name>>;

/** One of the component's resources, made again in the next instance if a trap ends this one. */
export class Handle<Kind> {
  #made: { generation: Generation; resource: Resource } | undefined;
  #isClosed = false;

  constructor(
    readonly session: Session,
    private readonly noun: string,
    private readonly make: (generation: Generation) => Promise<unknown>,
  ) {}

  /** Makes the resource now, so that bad settings fail at once. */
  async opened(): Promise<this> {
    await this.session.use((generation) => this.resourceIn(generation));
    return this;
  }

  async resourceIn(generation: Generation): Promise<Resource> {
    if (this.#isClosed) throw invalid(`the ${this.noun} is closed`);
    if (this.#made?.generation !== generation)
      this.#made = { generation, resource: (await this.make(generation)) as Resource };
    return this.#made.resource;
  }

  call<Name extends keyof Kind & string>(method: Name, ...args: Arguments<Kind, Name>) {
    return this.session.use((generation) => this.callIn(generation, method, args)) as Promise<
      ReturnType<Method<Kind, Name>>
    >;
  }

  /** For a caller that has its turn already. */
  async callIn(generation: Generation, method: keyof Kind & string, args: unknown[]): Promise<unknown> {
    return generation.call(await this.resourceIn(generation), method, args);
  }

  /** Calls `lastWords` first, if the resource still exists. */
  close(lastWords?: keyof Kind & string): Promise<void> {
    return this.session.turn(async () => {
      const made = this.#made;
      [this.#isClosed, this.#made] = [true, undefined];
      if (!made || made.generation.isOver) return;
      if (lastWords) await made.generation.call(made.resource, lastWords, []);
      await made.generation.call(made.resource, "drop", []);
    });
  }
}
