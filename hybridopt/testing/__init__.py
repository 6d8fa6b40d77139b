"""The contract that every plugin keeps, as checks that name the promise that was broken.

In a test, call `assert_contract("name")`, or pass a class or an object.
"""

from hybridopt.testing.contract import CheckResult, Report, assert_contract, check
from hybridopt.testing.optimizers import OriginPull, origin_pull

__all__ = ["CheckResult", "OriginPull", "Report", "assert_contract", "check", "origin_pull"]
