//! The C entry points of `libhipstate.so.0`: hipstate's own, and those behind the libraries that
//! stand in for AMD's. All of them share one program state.

mod argument;
mod exit;
mod handles;
mod hip;
mod own;
mod ready;
mod shared;
mod stand_in;
