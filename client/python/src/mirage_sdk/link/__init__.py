"""How calls travel. `aio` and `blocking` offer the same names, so one client is written over both."""
