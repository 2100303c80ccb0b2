"""Every store keeps the contract of `wit/storage.wit`."""

import json
import os
import subprocess

import pytest

from harness.tools import ROOT


@pytest.fixture(scope="module")
def unit_tests():
    """The program with the Rust library's unit tests."""
    listing = ROOT / "target/host-tests.json"
    assert listing.exists(), f"{listing} is missing: run `make host-tests`"
    [program] = (
        built["executable"]
        for built in map(json.loads, listing.read_text().splitlines())
        if built.get("executable")
        and (built["target"]["name"], built["target"]["kind"]) == ("lakelet", ["lib"])
    )
    return program


@pytest.mark.parametrize(
    "subject",
    [
        *("node-local", "node-s3", "node-memory", "workerd-r2", "workerd-s3"),
        *("deno-local", "deno-s3", "bun-local", "bun-s3"),
        *(
            pytest.param(name, marks=pytest.mark.xdist_group("chromium"))
            for name in ["chromium-opfs", "chromium-s3"]
        ),
    ],
    indirect=True,
)
def test_a_javascript_store_keeps_the_contract(subject):
    assert "race" in subject.call("check_store")


@pytest.mark.parametrize(
    "store",
    [
        "s3",
        "oss",
        "gcs",
        *(pytest.param(s, marks=pytest.mark.xdist_group(s)) for s in ["hdfs", "azure"]),
    ],
)
def test_a_rust_store_keeps_the_contract_on_its_server(request, unit_tests, store):
    warehouse = request.getfixturevalue(store)
    place = warehouse.environment | {"LAKELET_TEST_STORE": warehouse.location}
    result = subprocess.run(
        [unit_tests, "--ignored", "conformance::on_a_server"],
        env=os.environ | place,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "10 passed" in result.stdout
