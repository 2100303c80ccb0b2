// A worker that names its tokens and origins in code.

import { createWorker } from "lakelet/worker";

export default createWorker((env) => ({
  LAKELET_TOKEN: undefined,
  LAKELET_TOKENS: [{ token: `${env.LAKELET_TOKEN}-logs`, tables: ["logs.*"], access: ["admin"] }],
  LAKELET_CORS: "https://shop.example",
}));
