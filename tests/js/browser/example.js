// Usage: node example.js CHROMIUM [SCREENSHOT]. Uses examples/browser as a visitor would.

import assert from "node:assert/strict";
import { join } from "node:path";

import { openSite } from "./site.js";

const [program, screenshot] = process.argv.slice(2);
const { page, close } = await openSite(join(import.meta.dirname, "../../../examples/browser"), program);

const says = (text) => page.getByRole("status").filter({ hasText: text }).waitFor();
const drop = (name, text) => page.setInputFiles("#file", { name, mimeType: "text/plain", buffer: Buffer.from(text) });
const rows = () => page.$$eval("tbody tr", (lines) => lines.map((line) => line.innerText.replaceAll("\t", "|")));

try {
  await drop("orders.csv", "\ufeffid;zip;Total due\r\n1;01234;9.5\r\n\r\n2;<b>x</b>;\r\n");
  await page.getByRole("button", { name: "Make the table" }).click();
  await says("Wrote 2 rows as snapshot 1");
  const first = ["1|01234|9.5", "2|<b>x</b>|"];
  assert.deepEqual(await rows(), first);

  await drop("bad.csv", "id,zip,Total due\nthree,a,1\n");
  await says("bad.csv: row 1, column id");
  await drop(
    "more.json",
    '[{"id": 2, "zip": "b", "Total due": 1}, {"id": 9007199254740993, "zip": "c", "Total due": 2}]',
  );
  await says("Wrote 2 rows as snapshot 2");
  await page.getByRole("cell", { name: "9.5" }).fill("10.25");
  await page.keyboard.press("Enter");
  await says("Wrote 1 row as snapshot 3");

  await page.reload();
  await page.getByText("Snapshot 3").waitFor();
  assert.deepEqual(await rows(), ["1|01234|10.25", "2|b|1", "9007199254740993|c|2"]);
  if (screenshot) await page.screenshot({ path: screenshot });
  await page.getByRole("button", { name: "1 · append" }).click();
  await page.getByText("Snapshot 1").waitFor();
  assert.deepEqual(await rows(), first);
} finally {
  await close();
}
