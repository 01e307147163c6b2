//! What a reliable quote costs the broker, with no sockets: instructions, as Valgrind counts them,
//! allocations and time. The cases take turns, and the time of each is the median of its turns.
//! `--json` prints the figures for `tools/compare`.

#[path = "shard/rig.rs"]
mod rig;

use std::process::{Command, ExitCode};
use std::time::Instant;

use ringcast::config::Config;
use serde_json::{Map, Value, json};

use self::rig::{Crowd, Rig, Route};

const TURNS: usize = 31;
const MESSAGES_PER_TURN: u32 = 400_000;
const COUNTED_MESSAGES: u32 = 200_000;
const TO_ONE: Route = Route::Topics { subscribers: 1 };

/// Authorization is on, the topics are secure, and the shard is surveyed for each 100,000 quotes.
const SECURED: &str = "One shard, secured and scraped";
const MESSAGES_PER_SURVEY: u32 = 100_000;

/// Each with its number of shards.
const CASES: [(&str, Route, usize, Crowd); 8] = [
    ("One shard", TO_ONE, 1, Crowd::USUAL),
    (SECURED, TO_ONE, 1, Crowd::USUAL),
    ("Two shards", TO_ONE, 2, Crowd::USUAL),
    ("Multicast", Route::Multicast, 1, Crowd::USUAL),
    ("1,000 topics and unrelated subscriptions", TO_ONE, 1, crowd(1000, false)),
    ("100,000 of each", TO_ONE, 1, crowd(100_000, false)),
    ("1,000 of each, in random order", TO_ONE, 1, crowd(1000, true)),
    ("100,000 of each, in random order", TO_ONE, 1, crowd(100_000, true)),
];

const fn crowd(size: u32, is_shuffled: bool) -> Crowd {
    Crowd { topics: size, unrelated: size, is_shuffled }
}

fn rig(case: usize) -> Rig {
    let (name, route, shards, crowd) = CASES[case];
    Rig::new(route, shards, crowd, if name == SECURED { secured() } else { Config::standalone() })
}

fn secured() -> Config {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let files = [
        ("ringcast.conf", "authorization = on"),
        ("topics.conf", "> secure"),
        ("users.conf", "trader::"),
        ("acl.conf", "TOPIC=prices.> USER=trader PERM=publish,subscribe"),
    ];
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).expect("the folder can be written");
    }
    Config::load(folder.path()).expect("the files are sound").config
}

fn send(case: usize, rig: &mut Rig, messages: u32) {
    let rounds_per_survey = MESSAGES_PER_SURVEY.div_ceil(rig.messages_per_round());
    for round in 0..messages / rig.messages_per_round() {
        rig.round();
        if CASES[case].0 == SECURED && round % rounds_per_survey == 0 {
            rig.survey();
        }
    }
}

/// The instructions of a whole process that sends `messages` in one case.
fn instructions(case: usize, messages: u32) -> Option<u64> {
    let output = Command::new("valgrind")
        .args(["--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"])
        .arg(std::env::current_exe().ok()?)
        .args(["--send", &case.to_string(), &messages.to_string()])
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    let report = String::from_utf8_lossy(&output.stderr);
    report.split_once("refs:")?.1.lines().next()?.trim().replace(',', "").parse().ok()
}

fn main() -> ExitCode {
    if let [_, flag, case, messages] = &std::env::args().collect::<Vec<_>>()[..]
        && let ("--send", Ok(case), Ok(messages)) = (flag.as_str(), case.parse(), messages.parse())
    {
        send(case, &mut rig(case), messages);
        return ExitCode::SUCCESS;
    }
    let mut cases: Vec<_> = (0..CASES.len()).map(|case| (rig(case), Vec::new())).collect();
    for _ in 0..TURNS {
        for (case, (rig, times_ns)) in cases.iter_mut().enumerate() {
            let start = Instant::now();
            send(case, rig, MESSAGES_PER_TURN);
            times_ns.push(start.elapsed().as_nanos() as f64 / f64::from(MESSAGES_PER_TURN));
        }
    }
    let mut costs = Vec::new();
    for (case, (mut rig, mut times_ns)) in cases.into_iter().enumerate() {
        // The difference of two runs leaves out the setting up.
        let runs =
            instructions(case, COUNTED_MESSAGES).zip(instructions(case, 2 * COUNTED_MESSAGES));
        let Some((short, long)) = runs else {
            eprintln!("cannot count instructions; is Valgrind installed?");
            return ExitCode::FAILURE;
        };
        let allocations = allocation_counter::measure(|| send(case, &mut rig, COUNTED_MESSAGES));
        let each = |count: u64| count as f64 / f64::from(COUNTED_MESSAGES);
        times_ns.sort_by(f64::total_cmp);
        costs.push(Cost {
            name: CASES[case].0,
            instructions: each(long - short),
            allocations: each(allocations.count_total),
            ns: times_ns[TURNS / 2],
        });
    }
    if std::env::args().any(|argument| argument == "--json") {
        print_json(&costs);
    } else {
        print_table(&costs);
    }
    ExitCode::SUCCESS
}

/// For each message.
struct Cost {
    name: &'static str,
    instructions: f64,
    allocations: f64,
    ns: f64,
}

fn print_table(costs: &[Cost]) {
    println!("{:42} {:>12} {:>12} {:>8}", "For each message", "instructions", "allocations", "ns");
    for Cost { name, instructions, allocations, ns } in costs {
        println!("{name:42} {instructions:12.1} {allocations:12.6} {ns:8.1}");
    }
}

fn print_json(costs: &[Cost]) {
    let entry = |&Cost { name, instructions, allocations, ns }| {
        (name.into(), json!({"instructions": instructions, "allocations": allocations, "ns": ns}))
    };
    println!("{}", Value::Object(costs.iter().map(entry).collect::<Map<_, _>>()));
}
