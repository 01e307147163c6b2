//! What the clients of the text protocols share.

pub const LINE_END: &[u8] = b"\r\n";

/// What goes before a body on each topic, formatted once for as long as bodies keep their size.
pub struct Announcements {
    names: Vec<String>,
    texts: Vec<String>,
    body_bytes: Option<usize>,
}

impl Announcements {
    pub fn new(names: Vec<String>) -> Self {
        Self { names, texts: Vec::new(), body_bytes: None }
    }

    /// Appends a whole message. `announce` is given a topic's name and the body's size.
    #[inline]
    pub fn write(
        &mut self,
        topic: usize,
        body: &[u8],
        output: &mut Vec<u8>,
        announce: impl Fn(&str, usize) -> String,
    ) {
        if self.body_bytes != Some(body.len()) {
            self.texts = self.names.iter().map(|name| announce(name, body.len())).collect();
            self.body_bytes = Some(body.len());
        }
        output.extend_from_slice(self.texts[topic].as_bytes());
        output.extend_from_slice(body);
        output.extend_from_slice(LINE_END);
    }
}

#[inline]
pub fn number(digits: &[u8]) -> Option<usize> {
    let append =
        |number: u32, &digit| number.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?);
    digits.iter().try_fold(0, append).map(|number| number as usize)
}
