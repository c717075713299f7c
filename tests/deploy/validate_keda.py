"""Checks the ScaledObject on standard input against the models that were made from KEDA's CRDs."""

import sys

import yaml
from cloudcoil.models.keda.v1alpha1 import ScaledObject

given = yaml.safe_load(sys.stdin)
understood = ScaledObject.model_validate(given).model_dump(mode="json", by_alias=True, exclude_unset=True)
# The models drop a key that they do not know.
if understood["spec"] != given["spec"]:
    sys.exit(f"only this much was understood:\n{yaml.safe_dump(understood)}")
