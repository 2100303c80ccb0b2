import { readFile } from "node:fs/promises";
import { MessageChannel, Worker } from "node:worker_threads";

import { files } from "../../generated/blocking/files.js";
import { MiB } from "../bytes.js";
import { messageOf } from "../errors.js";
import type { Answer, HostLink, HostRequest, Instance, Platform } from "../sandbox/protocol.js";
import type { Reply, ThreadData, ThreadMessage } from "./thread.js";

let compiled: Promise<ThreadData["modules"]> | undefined;

async function compile(): Promise<ThreadData["modules"]> {
  const modules: ThreadData["modules"] = {};
  for (const [name, file] of Object.entries(files)) modules[name] = await WebAssembly.compile(await readFile(file));
  return modules;
}

async function replyTo(link: HostLink, request: HostRequest): Promise<Reply> {
  try {
    return { value: await link(...request) };
  } catch (error) {
    return { thrown: messageOf(error) };
  }
}

async function launch(link: HostLink, memoryLimit: number): Promise<Instance> {
  compiled ??= compile();
  const { port1: replies, port2 } = new MessageChannel();
  const replied = new Int32Array(new SharedArrayBuffer(4));
  const workerData: ThreadData = { modules: await compiled, memoryLimit, replies: port2, replied };
  // The program's own flags, such as --input-type, need not suit a thread.
  const options = { workerData, transferList: [port2], execArgv: [], env: {} };
  const thread = new Worker(new URL("thread.js", import.meta.url), options);

  let deliver: ((answer: Answer) => void) | undefined;
  let death: Answer | undefined;
  const die = (trap: string) => {
    death ??= { trap };
    deliver?.(death);
  };
  thread.on("error", (error) => {
    die(messageOf(error));
  });
  thread.on("exit", () => {
    die("its thread has ended");
  });
  thread.on("message", (message: ThreadMessage) => {
    if ("answer" in message) return deliver?.(message.answer);
    void replyTo(link, message.request).then((reply) => {
      replies.postMessage(reply);
      Atomics.store(replied, 0, 1);
      Atomics.notify(replied, 0);
    });
  });

  return {
    async call(call) {
      if (death) return death;
      const answer = new Promise<Answer>((resolve) => (deliver = resolve));
      thread.postMessage(call);
      // An idle table does not keep the process alive.
      thread.ref();
      return answer.finally(() => {
        thread.unref();
      });
    },
    stop() {
      replies.close();
      void thread.terminate();
    },
  };
}

export const platform: Platform = {
  launch,
  sustain: (work) => work,
  unclosed: new FinalizationRegistry((generation) => {
    generation.stop();
  }),
  connections: 32,
  uploadBytes: 64 * MiB,
  memoryLimit: 4096 * MiB,
  workMemory: 512 * MiB,
};
