"""The fixtures are in harness/fixtures.py, where they are type-checked."""

import pytest

pytest.register_assert_rewrite("harness.audit", "harness.readers", "harness.syncs")
pytest_plugins = ["harness.fixtures"]
