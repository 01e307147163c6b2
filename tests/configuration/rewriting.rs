//! How a changed file reaches the disk.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use ringcast::config::{Change, ChangeError, Folder};

use crate::support::{
    ACL, GROUPS, MAIN, QUEUES, USERS, change, contents, create_queue, create_user, ems_folder,
    folder, queue, text,
};

#[test]
fn the_encoding_line_endings_and_comments_stay() {
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| text.chars().filter_map(|c| u8::try_from(c).ok()).collect(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for (encode, ending) in
        encodings.into_iter().flat_map(|it| ["\n", "\r\n", "\r"].map(|end| (it, end)))
    {
        let folder = folder(&[]);
        let [old, new] = ["\u{FEFF}a\n# Zürich\n\nb ; é", "\u{FEFF}# Zürich\n\nb ; é\nc\n"]
            .map(|text| encode(&text.replace('\n', ending)));
        fs::write(folder.path().join(QUEUES), &old).unwrap();
        let kind = ringcast::DestinationKind::Queue;
        change(&folder, &[Change::DeleteDestination { kind, name: crate::support::pattern("a") }])
            .unwrap();
        change(&folder, &[create_queue("c", "")]).unwrap();
        let files = contents(folder.path());
        assert_eq!((&files[QUEUES], &files["queues.conf.orig"], files.len()), (&new, &old, 5));
    }
}

#[test]
fn modes_and_links_stay_and_passwords_become_no_more_readable() {
    let (linked, fresh) = (folder(&[("real", "ann::\n")]), folder(&[]));
    let mode = |folder: &tempfile::TempDir, file| {
        folder.path().join(file).metadata().unwrap().permissions().mode() & 0o777
    };
    fs::set_permissions(linked.path().join("real"), Permissions::from_mode(0o640)).unwrap();
    symlink("real", linked.path().join(USERS)).unwrap();
    change(&linked, &[create_user("bob", "")]).unwrap();
    change(&fresh, &[create_user("bob", "")]).unwrap();
    assert_eq!(text(&linked, "real"), "ann::\nbob::\"\"\n");
    assert_eq!(
        [mode(&linked, "real"), mode(&linked, "real.orig"), mode(&fresh, USERS)],
        [0o640, 0o600, 0o600]
    );
}

#[test]
fn a_file_that_was_edited_by_hand_stops_the_whole_change() {
    for file in [ACL, GROUPS, USERS] {
        let folder = ems_folder();
        let (mut files, _) = Folder::open(folder.path()).unwrap();
        let (delete, original) =
            ([Change::DeleteUser { name: "desk".into() }], text(&folder, file));
        fs::write(folder.path().join(file), format!("# mine\n{original}")).unwrap();
        let before = contents(folder.path());
        let error = files.commit(files.draft(&delete).unwrap()).unwrap_err();
        assert!(matches!(&error, ChangeError::Io { path, .. } if path.ends_with(file)));
        assert!(error.to_string().contains("edited since"));
        assert_eq!(contents(folder.path()), before);
        fs::write(folder.path().join(file), original).unwrap();
        files.commit(files.draft(&delete).unwrap()).unwrap();
    }
}

#[test]
fn a_file_that_cannot_be_written_leaves_the_others_alone() {
    let folder = folder(&[(MAIN, "users = gone/users.conf")]);
    let before = contents(folder.path());
    let error = change(&folder, &[create_queue("a", ""), create_user("ann", "")]).unwrap_err();
    assert!(matches!(error, ChangeError::Io { .. }));
    assert_eq!(contents(folder.path()), before);
}

#[test]
fn a_draft_that_another_has_overtaken_is_refused() {
    let folder = folder(&[]);
    let (mut files, _) = Folder::open(folder.path()).unwrap();
    let [first, second] =
        [create_queue("a", ""), create_user("ann", "")].map(|it| files.draft(&[it]).unwrap());
    files.commit(first).unwrap();
    assert!(matches!(files.commit(second), Err(ChangeError::Invalid(_))));
}

#[test]
fn the_first_entry_of_a_missing_file_leaves_other_names_allowed() {
    let folder = folder(&[]);
    fs::remove_file(folder.path().join(QUEUES)).unwrap();
    assert!(queue(&change(&folder, &[create_queue("a", "")]).unwrap().0, "b").is_some());
}

#[test]
fn a_draft_shares_what_it_does_not_touch() {
    let (files, loaded) = Folder::open(ems_folder().path()).unwrap();
    let draft = files.draft(&[create_queue("a", "")]).unwrap();
    let places = |config: &ringcast::config::Config| {
        let topic = config.catalog.patterns(ringcast::DestinationKind::Topic).next().unwrap();
        let (access, bridge) = (&config.access, config.catalog.all_bridges().next().unwrap());
        format!(
            "{topic:p} {:p} {:p} {:p}",
            bridge.target,
            access.user("desk").unwrap(),
            access.grants().next().unwrap()
        )
    };
    assert_eq!(places(&draft.config), places(&loaded.config));
}
