//! durables.conf.

use crate::support::{DURABLES, clean, refused, refused_at, warned};

#[test]
fn every_property_of_a_durable_takes_effect() {
    let durables = "a.> one\na.b one ClientID=\"desk 4\",shared\n\
                    c two clientid=x,NoLocal,selector=\"desk = 'FX, spot # 1'\" # a comment\n\
                    c three selector=\" \" nolocal=false";
    let config = clean(&[(DURABLES, durables)]);
    let found = config.durables.iter().map(|durable| {
        let names = (durable.pattern.as_str(), &*durable.name, &*durable.client_id);
        let selector = durable.selector.as_ref().map(|selector| selector.as_str());
        (names, durable.is_shared, durable.no_local, selector)
    });
    let expected = [
        (("a.>", "one", ""), false, false, None),
        (("a.b", "one", "desk 4"), true, false, None),
        (("c", "two", "x"), false, true, Some("desk = 'FX, spot # 1'")),
        (("c", "three", ""), false, false, None),
    ];
    assert_eq!(Vec::from_iter(found), expected);
}

#[test]
fn a_bad_durable_is_named_with_its_column_and_remedy() {
    for (line, cause) in [
        ("a^", "has no name"),
        ("a ^clientid=desk", "has no name"),
        ("a.^.b one", "correct the name"),
        ("a one ^clientid", "needs a value"),
        ("a one ^clentid=desk", "`clientid`"),
        ("a one nolocal=^maybe", "enabled or disabled"),
        ("a one ^selector", "needs a value"),
        ("é one selector=\"é = 1 AND ^= 2\"", "at position 11"),
        ("a one selector=\"size >^\"", "at position 7"),
        ("a one selector=size ^> 1", "quote a name or value"),
    ] {
        refused_at(DURABLES, "a first", line, cause);
    }
    refused(DURABLES, "a one\nb one", 2, "line 1 already defines");
}

#[test]
fn a_routes_durable_is_left_out_with_a_warning() {
    let (config, warnings) = warned(&[(DURABLES, "a Paris route\na kept")]);
    assert_eq!(Vec::from_iter(config.durables.iter().map(|it| &*it.name)), ["kept"]);
    assert!(warnings.concat().contains("`route` is not supported"), "{warnings:?}");
}
