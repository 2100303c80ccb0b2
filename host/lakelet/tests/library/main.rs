//! The library through its public interface: with the real component, and with one that misbehaves.

#![allow(clippy::unwrap_used, clippy::panic, clippy::type_complexity, unused_crate_dependencies)]

mod changes;
mod confinement;
mod history;
mod limits;
mod loading;
mod rogue;
mod schemas;
mod shop;
mod surface;
mod tables;
mod transactions;
