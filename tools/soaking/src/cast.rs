//! The clients of a run: what each does, and on which host.

/// Where PERSISTENT messages are sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Orders,
    Jobs,
    Fills,
    /// The one topic. It has another store than the queues.
    Trades,
}

/// A queue or a subscription, each of which must get every message of its target.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Orders,
    Jobs,
    /// An exclusive queue.
    Fills,
    /// A durable subscription.
    Archive,
    /// A shared durable subscription.
    Audit,
    /// A plain subscriber that acknowledges, and so is owed only what is sent while it lives.
    Tape,
}

impl Lane {
    pub const DURABLE: [Self; 5] =
        [Self::Orders, Self::Jobs, Self::Fills, Self::Archive, Self::Audit];

    pub fn target(self) -> Target {
        match self {
            Self::Orders => Target::Orders,
            Self::Jobs => Target::Jobs,
            Self::Fills => Target::Fills,
            Self::Archive | Self::Audit | Self::Tape => Target::Trades,
        }
    }

    /// What one of several consumers gives back is overtaken by what the others have had.
    pub fn keeps_order(self) -> bool {
        matches!(self, Self::Fills | Self::Archive | Self::Tape)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Publishes RELIABLE quotes.
    Quoter,
    /// Subscribes to the quotes.
    Screen {
        multicast: bool,
    },
    Sender(Target),
    /// Takes orders, and for each sends a fill and a trade, in one transaction over two stores.
    Clerk,
    Receiver(Lane),
}

impl Role {
    pub fn targets(&self) -> &[Target] {
        match self {
            Self::Sender(target) => std::slice::from_ref(target),
            Self::Clerk => &[Target::Fills, Target::Trades],
            _ => &[],
        }
    }

    pub fn lane(self) -> Option<Lane> {
        match self {
            Self::Receiver(lane) => Some(lane),
            Self::Clerk => Some(Lane::Orders),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub struct Client {
    pub name: &'static str,
    pub host: usize,
    pub role: Role,
}

const fn client(name: &'static str, host: usize, role: Role) -> Client {
    Client { name, host, role }
}

/// The brokers are on hosts 1 and 2.
pub const CLIENT_HOSTS: [usize; 3] = [3, 4, 5];

pub const CAST: [Client; 17] = [
    client("quoter", 3, Role::Quoter),
    client("tcp-screen", 3, Role::Screen { multicast: false }),
    client("multicast-screen-1", 4, Role::Screen { multicast: true }),
    client("multicast-screen-2", 5, Role::Screen { multicast: true }),
    client("order-sender", 3, Role::Sender(Target::Orders)),
    client("job-sender", 4, Role::Sender(Target::Jobs)),
    client("fill-sender", 5, Role::Sender(Target::Fills)),
    client("trade-sender", 3, Role::Sender(Target::Trades)),
    client("clerk-1", 4, Role::Clerk),
    client("clerk-2", 5, Role::Clerk),
    client("worker-1", 3, Role::Receiver(Lane::Jobs)),
    client("worker-2", 5, Role::Receiver(Lane::Jobs)),
    client("bookkeeper", 4, Role::Receiver(Lane::Fills)),
    client("archiver", 5, Role::Receiver(Lane::Archive)),
    client("auditor-1", 3, Role::Receiver(Lane::Audit)),
    client("auditor-2", 4, Role::Receiver(Lane::Audit)),
    client("tape", 4, Role::Receiver(Lane::Tape)),
];

/// The places in [`CAST`] of the clients whose role is wanted.
pub fn those(is_wanted: impl Fn(Role) -> bool) -> Vec<usize> {
    (0..CAST.len()).filter(|&index| is_wanted(CAST[index].role)).collect()
}

pub fn everyone() -> Vec<usize> {
    those(|_| true)
}

pub fn senders() -> Vec<usize> {
    those(|role| matches!(role, Role::Sender(_)))
}

pub fn receivers() -> Vec<usize> {
    those(|role| matches!(role, Role::Receiver(_)))
}
