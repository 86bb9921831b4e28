//! The scalar engine's TPC merger, against things that it cannot influence.

#[path = "../common/mod.rs"]
mod common;
mod goldens;
mod resolve;
mod truth;
