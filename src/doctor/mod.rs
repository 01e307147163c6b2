//! What on this host limits the broker, each with its remedy.
