"""Generated from proto/mirage/v1. Do not edit."""
