//! Work on rows in memory: conversion, change events, expressions, merge engines, and merging by key.

pub mod compute;
pub mod convert;
pub mod engine;
pub mod events;
pub mod expression;
pub mod infer;
pub mod reshape;
pub mod sort_merge;
