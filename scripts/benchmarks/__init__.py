"""The measurements that scripts/bench makes, one module for each kind."""
