//! The listener, health, reflection and drain that both planes share.
