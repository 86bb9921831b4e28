//! Backends in shared libraries.
