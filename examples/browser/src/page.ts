// Shows the table and its history. worker.ts does the work.

import { wrap } from "comlink";
import type { Row } from "lakelet";

import type { Calls } from "./worker.js";

type View = NonNullable<Awaited<ReturnType<Calls["view"]>>>;

const table = wrap<Calls>(new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }));

function find<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, id = ""): HTMLElementTagNameMap[Tag] {
  return document.querySelector(tag + id) as HTMLElementTagNameMap[Tag];
}

function make<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, ...children: (Node | string)[]) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

const [status, setup, key, input] = [find("p", "#status"), find("form"), find("select"), find("input")];

/** Says how the work ended, and then shows the table as it is. */
function run(work: () => Promise<string>, snapshot?: number): void {
  [status.textContent, status.className] = ["Working…", ""];
  const fail = (error: unknown) => {
    status.className = "failed";
    return (error as Error).message;
  };
  const show = async (outcome: string) => {
    draw(await table.view(snapshot), snapshot);
    return outcome;
  };
  void work()
    .catch(fail)
    .then(show)
    .catch(fail)
    .then((outcome) => (status.textContent = outcome));
}

function written({ rows, snapshot }: { rows: number; snapshot: number | null }): string {
  return `Wrote ${rows} ${rows === 1 ? "row" : "rows"} as snapshot ${snapshot ?? 0}.`;
}

function cell(row: Row, column: string, isEditable: boolean): HTMLElement {
  const value = row[column];
  const text = typeof value === "string" ? value : value === null ? "" : JSON.stringify(value);
  const element = make("td", text);
  if (!isEditable) return element;
  element.contentEditable = "plaintext-only";
  element.onkeydown = (event) => {
    if (event.key === "Enter") element.blur();
  };
  element.onblur = () => {
    const changed = { ...row, [column]: element.textContent || null };
    if (element.textContent !== text) run(() => table.upsert(changed).then(written));
  };
  return element;
}

function draw(view: View | undefined, shown: number | undefined): void {
  find("main").hidden = !view;
  if (!view) return;
  const { description, snapshots, rows, hasMore } = view;
  const { columns, primary_key: keys } = description;
  const [newest = 0, isEditable] = [snapshots[0]?.id, shown === undefined && keys.length > 0];
  const count = `${hasMore ? "the first " : ""}${rows.length} rows`;
  find("h2", "#caption").textContent =
    `Snapshot ${shown ?? newest}, ${count}${isEditable ? ". Edit a cell to upsert its row." : ""}`;
  const header = columns.map(({ name, type }) =>
    make("th", name, make("small", keys.includes(name) ? `${type}, key` : type)),
  );
  const line = (row: Row) =>
    make("tr", ...columns.map(({ name }) => cell(row, name, isEditable && !keys.includes(name))));
  find("table").replaceChildren(make("thead", make("tr", ...header)), make("tbody", ...rows.map(line)));
  const entries = snapshots.map(({ id, kind, time_millis }) => {
    const button = make("button", `${id} · ${kind.toLowerCase()} · ${new Date(time_millis).toLocaleTimeString()}`);
    button.ariaCurrent = String(id === (shown ?? newest));
    button.onclick = () => {
      run(() => Promise.resolve(""), id === newest ? undefined : id);
    };
    return make("li", button);
  });
  find("ol").replaceChildren(...entries);
}

function take(file: File | undefined): void {
  if (!file) return;
  const named = (error: unknown) => Promise.reject(new Error(`${file.name}: ${(error as Error).message}`));
  const propose = async () => {
    const choices = (await table.keys(file)).map((name) => new Option(name, name));
    key.replaceChildren(...choices, new Option("nothing, so later rows are appended", ""));
    setup.hidden = false;
    setup.onsubmit = (event) => {
      event.preventDefault();
      setup.hidden = true;
      run(() => table.create(file, key.value).then(written, named));
    };
    return `Choose the key for ${file.name}.`;
  };
  run(async () => ((await table.view()) ? table.upsert(file).then(written) : propose()).catch(named));
}

input.onchange = () => {
  take(input.files?.[0]);
  input.value = "";
};
document.ondragover = (event) => {
  event.preventDefault();
};
document.ondrop = (event) => {
  event.preventDefault();
  take(event.dataTransfer?.files[0]);
};
find("button", "#reset").onclick = () => {
  if (confirm("Delete the table and its history?")) run(() => table.drop().then(() => "The table is deleted."));
};
run(() => Promise.resolve(""));
