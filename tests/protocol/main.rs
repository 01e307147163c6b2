//! The codec, held against its specification and against arbitrary input.

mod properties;
mod vectors;
