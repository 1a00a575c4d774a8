"""Settings for a Ray cluster that stays on this machine and talks to nothing else."""

import contextlib
import os
import site
import tempfile
from pathlib import Path
from unittest import mock

NODE = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}


@contextlib.contextmanager
def loopback_only():
    """Import Ray and start it inside this block."""
    with tempfile.TemporaryDirectory() as home:
        # Even with usage statistics off, Ray asks the clouds' metadata addresses where it is
        # running, unless this file in the home folder says so.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        settings = {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),  # The workers must still find their packages.
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # Else it may report that they are off.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # With this, every service takes 127.0.0.1.
        }
        with mock.patch.dict(os.environ, settings):
            yield
