//! Mounts, cache, staged changes and sync.
