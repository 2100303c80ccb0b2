import { wrap } from "comlink";

window.perform = wrap(new Worker(new URL("./worker.js", import.meta.url), { type: "module" }));
