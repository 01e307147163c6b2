//! The STOMP codec against generated frames, whole and damaged, cut anywhere. A failure names its
//! seed.

use fastrand::Rng;
use ringcast::stomp::codec::{Decoder, Rules, Version, Writer, heartbeats};

const SEEDS: std::ops::Range<u64> = 0..2000;

type Plain = (Vec<(String, String)>, Vec<u8>);

fn rules(version: Version) -> Rules {
    Rules { version, max_head_bytes: 400, max_body_bytes: 40 }
}

fn generate(random: &mut Rng, version: Version, out: &mut Vec<u8>) -> Plain {
    let alphabet = ["a", "é", "n", "c", "\\", ":", "\n", " ", "\r"];
    let alphabet = &alphabet[..[5, 9, 9][version as usize]];
    let text = |random: &mut Rng| -> String {
        (0..random.usize(..8)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
    };
    let mut headers: Vec<_> = (0..random.usize(..5))
        .map(|index| (format!("{index}{}", text(random)), text(random)))
        .collect();
    let body: Vec<_> = (0..random.usize(..=40)).map(|_| random.u8(..12)).collect();
    let mut writer = Writer::start(out, "SEND", version);
    headers.iter().for_each(|(name, value)| writer.header(name, value));
    if body.contains(&0) {
        writer.finish(Some(&body));
        headers.push(("content-length".into(), body.len().to_string()));
    } else {
        writer.finish(None);
        out.splice(out.len() - 1.., body.iter().copied().chain([0]));
    }
    out.extend(b"\r\n".repeat(random.usize(..3)));
    (headers, body)
}

/// The frames of a stream that comes in pieces, and whether an error has ended it.
fn decode(stream: &[u8], rules: Rules, mut piece: impl FnMut() -> usize) -> (Vec<Plain>, bool) {
    let (mut decoder, mut frames, mut start, mut end) = (Decoder::default(), Vec::new(), 0, 0);
    loop {
        start += heartbeats(&stream[start..end]);
        match decoder.read(&stream[start..end], rules) {
            Ok(Some(frame)) => {
                let headers = frame.headers.iter().map(|(a, b)| (a.to_string(), b.to_string()));
                frames.push((headers.collect(), frame.body.to_vec()));
                start += frame.length;
            }
            Ok(None) if end == stream.len() => return (frames, false),
            Ok(None) => {
                assert!(end - start <= rules.max_head_bytes + rules.max_body_bytes);
                end = stream.len().min(end + piece());
            }
            Err(_) => return (frames, true),
        }
    }
}

#[test]
fn what_is_written_is_read_however_it_is_cut() {
    for seed in SEEDS {
        let (mut random, mut stream) = (Rng::with_seed(seed), Vec::new());
        let version = Version::ALL[random.usize(..3)];
        let frames: Vec<_> = (0..4).map(|_| generate(&mut random, version, &mut stream)).collect();
        let read = decode(&stream, rules(version), || random.usize(1..30));
        assert_eq!(read, (frames, false), "seed {seed}");
    }
}

#[test]
fn a_damaged_stream_has_one_outcome_however_it_is_cut() {
    let mut errors = 0;
    for seed in SEEDS {
        let (mut random, mut stream) = (Rng::with_seed(seed), Vec::new());
        let version = Version::ALL[random.usize(..3)];
        (0..4).for_each(|_| drop(generate(&mut random, version, &mut stream)));
        for _ in 0..random.usize(1..4) {
            let (at, byte) = (random.usize(..stream.len()), b"\0\n\r:\\9\xffa"[random.usize(..8)]);
            stream.splice(at..=at, vec![byte; [0, 1, 2, 500][random.usize(..4)]]);
        }
        let whole = decode(&stream, rules(version), || stream.len());
        assert_eq!(decode(&stream, rules(version), || random.usize(1..9)), whole, "seed {seed}");
        errors += u64::from(whole.1);
    }
    assert!((SEEDS.end / 10..SEEDS.end * 9 / 10).contains(&errors), "{errors} errors");
}
