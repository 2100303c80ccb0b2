export default {
  // The package finds its WebAssembly files by path, which the development server's own bundling would lose.
  optimizeDeps: { exclude: ["lakelet"] },
  worker: { format: "es" },
  server: { host: "127.0.0.1" },
  preview: { host: "127.0.0.1" },
};
