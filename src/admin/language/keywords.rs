//! Finds the form that a command's first words name, in any case and however abbreviated, and
//! from that its help and its completions.

use super::forms::{Choice, FORMS, Form};
use super::scanner::{Fault, Scanner};
use crate::destination::DestinationKind;

/// The forms that fit the keywords so far.
pub struct Candidates {
    pub forms: Vec<(&'static Form, Choice)>,
    /// How many keywords that is.
    depth: usize,
}

impl Candidates {
    /// Takes keywords until they name one form, or the text ends, or a word fits no form.
    pub fn read(scanner: &mut Scanner<'_>) -> (Self, Option<Fault>) {
        let forms = FORMS.iter().map(|form| (form, Choice::default())).collect();
        let mut candidates = Self { forms, depth: 0 };
        while candidates.found().is_none()
            && let Some(word) = scanner.bare_word()
        {
            let has_more = !scanner.clone().is_done();
            match expand(word, &candidates.next_keywords(), has_more) {
                Ok(keyword) => candidates.narrow(keyword),
                Err(problem) => return (candidates, Some(scanner.fault(problem))),
            }
        }
        (candidates, None)
    }

    /// The form whose keywords have all come.
    pub fn found(&self) -> Option<(&'static Form, Choice)> {
        self.forms.iter().copied().find(|(form, _)| form.keywords_at(self.depth).next().is_none())
    }

    pub fn next_keywords(&self) -> Vec<&'static str> {
        let keywords = self.forms.iter().flat_map(|(form, _)| form.keywords_at(self.depth));
        let mut keywords = Vec::from_iter(keywords);
        keywords.sort_unstable();
        keywords.dedup();
        keywords
    }

    /// Empty before the first keyword.
    pub fn usages(&self) -> Vec<String> {
        self.forms.iter().filter(|_| self.depth > 0).map(|(form, _)| form.usage()).collect()
    }

    pub fn help(&self) -> String {
        let describe = |(form, _): &(&Form, _)| match form.usage() {
            usage if usage.chars().count() > 44 => format!("{usage}\n{:46}{}", "", form.summary),
            usage => format!("{usage:46}{}", form.summary),
        };
        Vec::from_iter(self.forms.iter().map(describe)).join("\n")
    }

    fn narrow(&mut self, keyword: &str) {
        self.forms.retain_mut(|(form, choice)| {
            let place = form.keywords_at(self.depth).position(|option| option == keyword);
            if form.keywords_at(self.depth).count() > 1 {
                *choice = Choice(place.unwrap_or_default());
            }
            place.is_some()
        });
        self.depth += 1;
    }
}

/// The keyword that `word` is, or abbreviates. Between a keyword and its plural, an argument
/// decides for the first.
fn expand(word: &str, keywords: &[&'static str], has_more: bool) -> Result<&'static str, String> {
    let word = word.to_ascii_lowercase();
    let fitting = Vec::from_iter(keywords.iter().copied().filter(|each| each.starts_with(&word)));
    match fitting[..] {
        [first, ..] if first == word => Ok(first),
        [only] => Ok(only),
        [one, many] if many.strip_suffix('s') == Some(one) => Ok(if has_more { one } else { many }),
        [] => {
            let distance = |keyword: &&&str| strsim::damerau_levenshtein(keyword, &word);
            let near = keywords.iter().filter(|_| word.len() < 32).min_by_key(distance);
            Err(match near.filter(|near| distance(near) <= 2) {
                Some(near) => format!("unknown keyword; did you mean `{near}`?"),
                None => format!("unknown keyword; expected one of: {}", keywords.join(", ")),
            })
        }
        _ => Err(format!("the abbreviation could be any of: {}", fitting.join(", "))),
    }
}

/// What may come next in a command.
#[derive(Debug, PartialEq, Eq)]
pub enum Expected {
    Keywords(Vec<&'static str>),
    Name(DestinationKind),
    Other,
}

/// What may follow the whole words in `start`.
pub fn expected_after(start: &str) -> Expected {
    let mut scanner = Scanner::new(start);
    let (candidates, None) = Candidates::read(&mut scanner) else { return Expected::Other };
    let Some((form, choice)) = candidates.found() else {
        return Expected::Keywords(candidates.next_keywords());
    };
    let arguments = std::iter::from_fn(|| scanner.bare_word());
    if form.keywords == "help" {
        return match expected_after(&Vec::from_iter(arguments.take(3)).join(" ")) {
            Expected::Name(_) => Expected::Other,
            keywords => keywords,
        };
    }
    match (form.keywords, arguments.count()) {
        ("move queue", 0 | 1) | ("browse queue", 0) => Expected::Name(DestinationKind::Queue),
        ("create durable", 0) => Expected::Name(DestinationKind::Topic),
        (keywords, 0) if keywords.contains("|topic") => Expected::Name(choice.kind()),
        _ => Expected::Other,
    }
}
