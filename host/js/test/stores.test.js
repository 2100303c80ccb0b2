import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, it } from "node:test";

import { createTable, local, s3 } from "lakelet";

const BYTES = new Uint8Array([1]);

function folderFor(test) {
  const folder = mkdtempSync(join(tmpdir(), "lakelet-"));
  test.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

describe("a local store", () => {
  it("follows no link inside the table", async (t) => {
    const [table, outside] = [folderFor(t), folderFor(t)];
    writeFileSync(join(outside, "x"), "");
    symlinkSync(outside, join(table, "link"));
    const store = local(table);
    const calls = [store.get("link/x"), store.create("link/y", BYTES), store.delete(["link/x"]), store.list("")];
    await Promise.all(calls.map((call) => assert.rejects(call, { kind: "denied" })));
    assert.deepEqual(readdirSync(outside), ["x"]);
  });

  it("removes folders with their last file, and fails no other writer by it", async (t) => {
    const folder = folderFor(t);
    const stores = [1, 2, 3, 4].map(() => local(join(folder, "shop.db/orders")));
    const churn = async (store, index) => {
      for (let round = 0; round < 25; round++) {
        assert.ok(await store.create(`a/b/${index}`, BYTES));
        await store.delete([`a/b/${index}`]);
      }
    };
    await Promise.all(stores.map(churn));
    assert.deepEqual(readdirSync(folder), []);
  });

  it("syncs no folder on Windows, where that fails", async (t) => {
    const [folder, probe] = [folderFor(t), await open(import.meta.filename)];
    const synced = [];
    for (const method of ["sync", "datasync"]) {
      t.mock.method(Object.getPrototypeOf(probe), method, async function () {
        synced.push((await this.stat()).isDirectory() ? "folder" : "file");
      });
    }
    await probe.close();
    const real = process.platform;
    t.after(() => Object.defineProperty(process, "platform", { value: real }));
    const kindsSyncedOn = async (platform) => {
      Object.defineProperty(process, "platform", { value: platform });
      await (await createTable(local(join(folder, platform)), { schema: "id INT" })).close();
      return new Set(synced.splice(0));
    };
    assert.deepEqual(await kindsSyncedOn("linux"), new Set(["file", "folder"]));
    assert.deepEqual(await kindsSyncedOn("win32"), new Set(["file"]));
  });

  it("lists in pages", async (t) => {
    const folder = folderFor(t);
    const paths = Array.from({ length: 10_050 }, (_, index) => `${["a", "a.b", "b"][index % 3]}/${index}`);
    for (const name of ["a", "a.b", "b"]) mkdirSync(join(folder, name));
    for (const path of paths) writeFileSync(join(folder, path), "");
    const first = await local(folder).list("");
    const second = await local(folder).list("", first.next);
    assert.deepEqual([second.objects.length, second.next], [50, undefined]);
    assert.deepEqual([...first.objects, ...second.objects].map(({ path }) => path).sort(), paths.sort());
  });

  it("takes no URL of another store", () => {
    assert.throws(() => local("s3://lake/t"), /not a local path/);
  });
});

describe("an S3 store", () => {
  it("names what is wrong with its settings", () => {
    const keys = { AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "secret", AWS_ENDPOINT_URL: "http://127.0.0.1:1" };
    assert.throws(() => s3("s3://lake/t", {}), /AWS_ACCESS_KEY_ID/);
    assert.throws(() => s3("s3://lake/t", keys), /AWS_ALLOW_HTTP/);
    assert.throws(() => s3("lake/t", keys), /s3:\/\/bucket/);
    assert.throws(() => s3("s3://lake/../t", { ...keys, AWS_ALLOW_HTTP: "true" }), /\.\./);
  });

  const keys = { AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "secret", AWS_ALLOW_HTTP: "true" };

  it("refuses by name what it would otherwise leave undone", () => {
    const names = ["fs.s3a.encryption.algorithm", "s3.endpoint", "aws_server_side_encryption", "aws_endpoint_url"];
    for (const name of [...names, "AWS_SSE_CUSTOMER_KEY_BASE64", "AWS_SSE_KMS_KEY_ID", "AWS_SERVER_SIDE_ENCRYPTION"]) {
      const isNamed = ({ message }) => message.includes(name) && !message.includes("hunter2");
      assert.throws(() => s3("s3://lake/t", { ...keys, [name]: "hunter2" }), isNamed);
    }
  });

  it("goes to S3's own endpoint, and has each new object encrypted", async (t) => {
    const seen = [];
    const server = createServer(({ method, url, headers }, response) => {
      const name = "x-amz-server-side-encryption";
      seen.push([method, url, headers[name], headers[`${name}-aws-kms-key-id`]].join(" ").trim());
      response.setHeader("connection", "close");
      response.end("<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>");
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close());
    const endpoint = `http://127.0.0.1:${server.address().port}`;
    const store = s3("s3://lake/t", {
      ...keys,
      AWS_ENDPOINT_URL: `${endpoint}/others`,
      AWS_ENDPOINT_URL_S3: endpoint,
      AWS_SERVER_SIDE_ENCRYPTION: "aws:kms",
      AWS_SSE_KMS_KEY_ID: "key",
    });
    await store.create("a", BYTES);
    await store.replace("b", BYTES);
    await (await store.createInParts("c")).add(1, 0, BYTES);
    await store.get("a");
    assert.deepEqual(seen, [
      "PUT /lake/t/a aws:kms key",
      "PUT /lake/t/b aws:kms key",
      "POST /lake/t/c?uploads= aws:kms key",
      "PUT /lake/t/c?partNumber=1&uploadId=1",
      "GET /lake/t/a",
    ]);
  });
});
