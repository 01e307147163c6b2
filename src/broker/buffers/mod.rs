//! Where waiting messages are kept: the memory limit, copies that cost no allocation, and ordered
//! and bounded collections.

pub mod copier;
pub mod line;
pub mod memory;
pub mod quota;
pub mod recent;
