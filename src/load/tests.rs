//! Whole runs of the engine, through a broker in memory that can be told to misbehave.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::*;

type Inbox = Arc<Mutex<VecDeque<Vec<u8>>>>;
/// Turns the load's `n`th message into whatever is delivered in its place.
type Fault = fn(n: u64, body: &[u8]) -> Vec<Vec<u8>>;

#[derive(Clone, Default)]
struct Memory {
    inboxes: Arc<Mutex<HashMap<String, Vec<Inbox>>>>,
    fault: Option<Fault>,
    /// It confirms this many of each publisher's messages at once, and the rest never.
    confirms: u64,
}

struct MemoryPublisher {
    broker: Memory,
    route: Route,
    fed: u64,
}

impl Transport for Memory {
    type Publisher = MemoryPublisher;
    type Subscriber = Inbox;

    fn publisher(&mut self, route: &Route) -> Result<MemoryPublisher> {
        Ok(MemoryPublisher { broker: self.clone(), route: route.clone(), fed: 0 })
    }

    fn subscriber(&mut self, route: &Route) -> Result<Inbox> {
        let inbox = Inbox::default();
        self.inboxes.lock().unwrap().entry(route.pattern()).or_default().push(inbox.clone());
        Ok(inbox)
    }
}

impl Publisher for MemoryPublisher {
    fn feed(&mut self, _topic: usize, body: &[u8]) -> Result<()> {
        let bodies = match self.broker.fault {
            Some(fault) if !self.route.is_control() => fault(self.fed, body),
            _ => vec![body.to_vec()],
        };
        self.fed += 1;
        let mut inboxes = self.broker.inboxes.lock().unwrap();
        let inboxes = inboxes.entry(self.route.pattern()).or_default();
        for body in bodies {
            let turn = inboxes.len().min(1);
            inboxes.rotate_left(turn);
            for inbox in inboxes.iter().take(if self.route.is_queue() { 1 } else { usize::MAX }) {
                inbox.lock().unwrap().push_back(body.clone());
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn maintain(&mut self) -> Result<()> {
        Ok(())
    }

    fn unconfirmed(&mut self) -> Result<u64> {
        Ok(self.fed.saturating_sub(self.broker.confirms))
    }
}

impl Subscriber for Inbox {
    fn poll(&mut self, mut on_body: impl FnMut(&[u8])) -> Result<()> {
        self.lock().unwrap().drain(..).for_each(|body| on_body(&body));
        Ok(())
    }

    fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        std::iter::empty()
    }
}

/// 1,000 messages.
fn paced() -> Options {
    let duration = Duration::from_millis(100);
    Options { rate: Some(10_000), duration, quiet: true, ..Options::default() }
}

fn unpaced() -> Options {
    Options { rate: None, in_flight: Some(64), ..paced() }
}

fn run_with(fault: Fault, options: &Options) -> Report {
    run(&mut Memory { fault: Some(fault), ..Memory::default() }, Route::topic("t"), options)
        .unwrap()
}

/// The reports of a publisher, and of a subscribing thread for each of `clocks`.
fn run_apart(route: Route, options: Options, clocks: &[Option<String>]) -> (Report, Vec<Report>) {
    let broker = Memory::default();
    thread::scope(|scope| {
        let subscribe = |clock| {
            let (mut broker, route) = (broker.clone(), route.clone());
            scope.spawn(move || subscribe::run(&mut broker, route, &paced(), clock).unwrap())
        };
        let members: Vec<_> = clocks.iter().map(subscribe).collect();
        let options = Options { role: Role::Publish, subscribers: clocks.len(), ..options };
        let report = run(&mut broker.clone(), route.clone(), &options).unwrap();
        (report, members.into_iter().map(|member| member.join().unwrap()).collect())
    })
}

#[test]
fn every_subscriber_of_a_topic_gets_all_and_those_of_a_queue_share() {
    let options = Options { publishers: 2, subscribers: 3, ..paced() };
    for (route, received) in [(Route::topic("t"), 3_000), (Route::queue("q"), 1_000)] {
        let report = run(&mut Memory::default(), route, &options).unwrap();
        assert_eq!((report.sent, report.received), (1_000, received));
        report.verdict().unwrap();
    }
}

#[test]
fn the_warm_up_is_counted_but_not_timed() {
    let options = Options { warmup: Duration::from_millis(50), topics: 7, ..paced() };
    let report = run(&mut Memory::default(), Route::topic("t"), &options).unwrap();
    assert_eq!((report.received, report.one_way.samples()), (1_500, 1_000));
}

#[test]
fn planted_faults_are_counted_and_fail_the_run() {
    let fault: Fault = |n, body| match n {
        10 => vec![],
        20 => vec![body.to_vec(); 2],
        30 => vec![body[..20].to_vec()],
        40 => vec![body.to_vec(), vec![7; 64]],
        _ => vec![body.to_vec()],
    };
    let report = run_with(fault, &paced());
    assert_eq!((report.lost, report.duplicated, report.foreign), (2, 1, 2));
    let verdict = report.verdict().unwrap_err().to_string();
    assert_eq!(verdict, "2 lost, 1 duplicated and 0 out of order");
}

#[test]
fn a_stall_delays_every_message_that_was_due_during_it() {
    let stall: Fault = |n, body| {
        if n == 0 {
            thread::sleep(Duration::from_millis(80));
        }
        vec![body.to_vec()]
    };
    // The first 500 were due by 50 ms, and none left before 80 ms.
    assert!(run_with(stall, &paced()).one_way.microseconds_at(0.51) >= 30_000.0);
}

#[test]
fn without_a_rate_no_more_is_sent_than_may_be_in_flight() {
    let report = run_with(|_, _| vec![], &Options { in_flight: Some(1), ..unpaced() });
    assert_eq!((report.sent, report.lost), (1, 1));
}

#[test]
fn a_publisher_stops_at_its_limit_of_unconfirmed_sends() {
    for (options, most) in [(unpaced(), 1), (unpaced(), 8), (paced(), 3)] {
        let options = Options { unconfirmed: Some(most), ..options };
        let mut broker = Memory { confirms: 10, ..Memory::default() };
        let report = run(&mut broker, Route::queue("q"), &options).unwrap();
        assert_eq!((report.sent, report.received), (10 + most, 10 + most));
    }
}

#[test]
fn processes_with_one_clock_report_one_way_latency() {
    let clocks = [clock::identity(), clock::identity()];
    let (report, members) = run_apart(Route::topic("t"), Options { topics: 5, ..paced() }, &clocks);
    assert_eq!((report.received, report.one_way.samples()), (2_000, 2_000));
    assert_eq!(report.to_json()["latency"], "one way");
    assert!(members.iter().all(|member| member.received == 1_000 && member.verdict().is_ok()));
}

#[test]
fn processes_with_different_clocks_report_round_trips_and_say_so() {
    let clocks = [clock::identity(), Some("another host".into())];
    let (report, _) = run_apart(Route::topic("t"), paced(), &clocks);
    assert_eq!((report.one_way.samples(), report.round_trip.samples()), (0, 200));
    assert_eq!(report.to_json()["latency"], "round trip");
    assert!(report.to_string().contains("measures round trips"));
}

#[test]
fn processes_share_a_queue_in_a_closed_loop() {
    let (report, members) = run_apart(Route::queue("q"), unpaced(), &[None, None]);
    report.verdict().unwrap();
    assert_eq!(members[0].received + members[1].received, report.sent);
    assert!(members.iter().all(|member| member.received > 0 && member.verdict().is_ok()));
}

#[test]
fn each_role_gives_up_when_the_other_does_not_come() {
    for (role, reason) in [(Role::Publish, "0 of 1 subscribers"), (Role::Subscribe, "no publisher")]
    {
        let options = Options { role, wait: Duration::from_millis(20), ..paced() };
        let error = run(&mut Memory::default(), Route::topic("t"), &options).unwrap_err();
        assert!(error.to_string().starts_with(reason), "{error}");
    }
}

#[test]
fn the_saved_distribution_and_chart_cover_every_message() {
    let folder = tempfile::tempdir().unwrap();
    let (hdr, plot) = (folder.path().join("run.hgrm"), folder.path().join("run.svg"));
    let output = Output { json: true, hdr: Some(hdr.clone()), plot: Some(plot.clone()) };
    let (report, mut printed) = (run_with(|_, body| vec![body.to_vec()], &paced()), Vec::new());
    report.write(&output, &mut printed).unwrap();
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&printed).unwrap()["sent"], 1_000);
    assert!(std::fs::read_to_string(hdr).unwrap().contains("1.000000000000       1000\n"));
    assert!(std::fs::read_to_string(plot).unwrap().contains("Percentile of 1,000 messages"));
}
