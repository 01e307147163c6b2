//! acl.conf: `QUEUE=q`, `TOPIC=t` or `ADMIN`, then `USER=u` or `GROUP=g`, then `PERM=a,b`.

use super::diagnostic::{Report, quote};
use super::source::{Flaw, Line};
use super::syntax::{self, Property};
use super::{Access, AdminRight, EVERYONE, Grant, Permission, Principal, Right};
use crate::destination::DestinationKind::{Queue, Topic};

const FORM: &str = "write `QUEUE=name`, `TOPIC=name` or `ADMIN`, then `USER=name` or `GROUP=name`, \
                    then `PERM=right,right`, with quotes around a name that has blanks";

pub(super) fn read(lines: &[Line<'_>], access: &Access, report: &mut Report) -> Vec<Grant> {
    let mut grants = Vec::new();
    for line in lines {
        match grant(line.text) {
            Err(flaw) => line.refuse(flaw, report),
            Ok(grant) => {
                let (noun, name) = (grant.principal.noun(), grant.principal.name());
                if !access.knows(&grant.principal) {
                    let remedy = match name {
                        EVERYONE => "write `GROUP=all` for everyone".into(),
                        _ => format!("add it to the {noun}s file"),
                    };
                    let name = quote(name);
                    report.warn(
                        line.number,
                        format!("no {noun} {name} is defined, so this grants nothing; {remedy}"),
                    );
                }
                grants.push(grant);
            }
        }
    }
    grants
}

pub(super) fn grant(text: &str) -> Result<Grant, Flaw<'_>> {
    // `admin` is left out, since it is also a user's name.
    let is_key = |word: &str| word.eq_ignore_ascii_case("perm");
    let (mut scope, mut principal, mut words) = (None, None, None::<Vec<&str>>);
    for Property { name, value } in syntax::properties(text, is_key)? {
        let is_repeated = match (name.to_ascii_lowercase().as_str(), value, &mut words) {
            (_, Some(""), _) => {
                return Err(Flaw::new(name, format!("{} has no value; {FORM}", quote(name))));
            }
            ("queue", Some(it), _) => scope.replace(Some((Queue, syntax::pattern(it)?))).is_some(),
            ("topic", Some(it), _) => scope.replace(Some((Topic, syntax::pattern(it)?))).is_some(),
            ("admin", None, _) => scope.replace(None).is_some(),
            ("user", Some(it), _) => principal.replace(Principal::User(it.into())).is_some(),
            ("group", Some(it), _) => principal.replace(Principal::Group(it.into())).is_some(),
            ("perm", Some(list), words) => {
                words.replace(list.split(',').flat_map(str::split_whitespace).collect()).is_some()
            }
            (_, None, Some(words)) => {
                words.push(name);
                false
            }
            _ => return Err(Flaw::new(name, format!("cannot read {}; {FORM}", quote(name)))),
        };
        if is_repeated {
            return Err(Flaw::new(name, "a line has one grant; move this to a line of its own"));
        }
    }
    let (Some(scope), Some(principal), Some(words)) = (scope, principal, words) else {
        return Err(Flaw::new(text, format!("the grant is not complete; {FORM}")));
    };
    let words = words.into_iter();
    let permission = match scope {
        None => Permission::Admin(
            words
                .map(|word| AdminRight::parse(word).map_err(|fault| Flaw::new(word, fault)))
                .collect::<Result<_, _>>()?,
        ),
        Some((kind, pattern)) => {
            let rights =
                words.map(|word| Right::parse(word, kind).map_err(|fault| Flaw::new(word, fault)));
            Permission::Destination {
                kind,
                pattern,
                rights: rights.collect::<Result<Vec<_>, _>>()?.concat(),
            }
        }
    };
    Ok(Grant { principal, permission })
}
