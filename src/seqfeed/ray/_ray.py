"""Ray's modules, untyped, so that type checks do not depend on whether it is installed."""

from __future__ import annotations

from typing import Any

from seqfeed.extras import require

data = require("ray.data", "ray")
Datasource: Any = data.Datasource
Datasink: Any = data.Datasink
BlockMetadata: Any = require("ray.data.block", "ray").BlockMetadata
BlockAccessor: Any = require("ray.data.block", "ray").BlockAccessor
ArrowBatchCollateFn: Any = require("ray.data.collate_fn", "ray").ArrowBatchCollateFn
