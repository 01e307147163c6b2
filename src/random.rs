//! Unpredictable numbers, for ids and tokens.

/// 64 bits from the kernel.
pub fn random_u64() -> u64 {
    getrandom::u64().expect("Linux has had getrandom since 3.17, and it does not fail")
}
