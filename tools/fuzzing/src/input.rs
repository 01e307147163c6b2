//! How one string of bytes stands for several. A separator survives mutation better than lengths do.

/// No UTF-8 has these bytes.
const SEPARATOR: [u8; 2] = [0xf5, 0xf6];

pub fn parts(mut input: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(end) = memchr::memmem::find(input, &SEPARATOR) {
        parts.push(&input[..end]);
        input = &input[end + SEPARATOR.len()..];
    }
    parts.push(input);
    parts
}

/// The parts that are not empty, each as its first byte and the rest.
pub fn steps(input: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    parts(input).into_iter().filter_map(|part| Some((*part.first()?, &part[1..])))
}

pub fn join(parts: &[Vec<u8>]) -> Vec<u8> {
    parts.join(&SEPARATOR[..])
}

pub fn prefixed(first: u8, rest: impl AsRef<[u8]>) -> Vec<u8> {
    [&[first], rest.as_ref()].concat()
}

/// The first `N` bytes, with zeros for those that are missing.
pub fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

/// `stream` as a socket might hand it over: in uneven pieces of at most `most` + 1 bytes.
pub fn pieces(mut stream: &[u8], most: u8) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = 1 + usize::from(*stream.first()?) % (usize::from(most) + 1);
        stream.split_off(..length.min(stream.len()))
    })
}
