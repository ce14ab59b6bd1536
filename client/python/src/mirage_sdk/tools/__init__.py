"""A workspace as the tools of an agent framework. Each module needs its extra."""
