//! Java's numeric literals: `57`, `0x39`, `071`, `0b11`, `1_000L`, `7.`, `.5`, `7E3`, `1.5f`.

use super::error::Cause;
use super::number::Number;

/// How many bytes the number at the start of `text` takes. Letters that touch it count, so that
/// `12ab` is one malformed number.
pub fn length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_hexadecimal = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let belongs = |index: usize| match bytes[index] {
        b'+' | b'-' => !is_hexadecimal && matches!(bytes[index - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'),
    };
    (1..bytes.len()).find(|&index| !belongs(index)).unwrap_or(bytes.len())
}

/// The value of `text`. The sign comes with it because the least long has no positive twin.
pub fn parse(text: &str, is_negative: bool) -> Result<Number, Cause> {
    let text = text.to_ascii_lowercase();
    if let Some(digits) = text.strip_prefix("0x") {
        exact(digits, 16, is_negative)
    } else if let Some(digits) = text.strip_prefix("0b") {
        exact(digits, 2, is_negative)
    } else if text.contains(['.', 'e', 'f', 'd']) {
        approximate(&text, is_negative)
    } else {
        exact(&text, if text.starts_with('0') { 8 } else { 10 }, is_negative)
    }
}

fn exact(text: &str, radix: u32, is_negative: bool) -> Result<Number, Cause> {
    let (digits, is_long) = text.strip_suffix('l').map_or((text, false), |digits| (digits, true));
    let digits = without_underscores(digits, radix)?;
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Err(Cause::MalformedNumber);
    }
    let magnitude = u64::from_str_radix(&digits, radix).map_err(|_| Cause::NumberOutOfRange)?;
    if radix == 10 {
        let value = if is_negative { -i128::from(magnitude) } else { magnitude.into() };
        return match i32::try_from(value) {
            Ok(value) if !is_long => Ok(Number::Int(value)),
            _ => i64::try_from(value).map(Number::Long).map_err(|_| Cause::NumberOutOfRange),
        };
    }
    // The other bases give the bits, the sign bit among them: 0xFFFFFFFF is -1.
    let number = match u32::try_from(magnitude) {
        Ok(bits) if !is_long => Number::Int(bits.cast_signed()),
        _ => Number::Long(magnitude.cast_signed()),
    };
    if is_negative { number.negate().ok_or(Cause::NumberOutOfRange) } else { Ok(number) }
}

fn approximate(text: &str, is_negative: bool) -> Result<Number, Cause> {
    let mut digits = without_underscores(text.strip_suffix(['f', 'd']).unwrap_or(text), 10)?;
    if is_negative {
        digits.insert(0, '-');
    }
    let parsed = if text.ends_with('f') {
        digits.parse().map(Number::Float)
    } else {
        digits.parse().map(Number::Double)
    };
    let number = parsed.map_err(|_| Cause::MalformedNumber)?;
    let mut significand = digits.bytes().take_while(|&byte| byte != b'e');
    let has_vanished =
        number.to_double() == 0.0 && significand.any(|byte| matches!(byte, b'1'..=b'9'));
    if has_vanished || number.to_double().is_infinite() {
        return Err(Cause::NumberOutOfRange);
    }
    Ok(number)
}

/// Underscores may stand only between digits.
fn without_underscores(text: &str, radix: u32) -> Result<String, Cause> {
    let is_inner = |neighbour: char| neighbour == '_' || neighbour.is_digit(radix);
    text.match_indices('_')
        .all(|(at, _)| text[..at].ends_with(is_inner) && text[at + 1..].starts_with(is_inner))
        .then(|| text.replace('_', ""))
        .ok_or(Cause::MalformedNumber)
}
