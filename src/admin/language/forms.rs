//! The one table of commands. It drives parsing, `help` and completion.

use super::arguments as read;
use super::command::{Command, Listing, Statement};
use super::scanner::{Scanned, Scanner};
use crate::config::{DefinitionKind, Edit};
use crate::destination::DestinationKind::{self, Queue, Topic};

pub struct Form {
    /// Separated by blanks. One of them may be a choice, as in `queue|topic`.
    pub keywords: &'static str,
    pub arguments: &'static str,
    pub summary: &'static str,
    pub read: Read,
}

/// Reads what follows the keywords. It is given the choice that was made among them.
type Read = fn(&mut Scanner<'_>, Choice) -> Scanned<Statement>;

/// The place of a keyword in its `a|b`, from 0.
#[derive(Debug, Clone, Copy, Default)]
pub struct Choice(pub usize);

impl Choice {
    pub fn of<T: Copy, const N: usize>(self, options: [T; N]) -> T {
        options[self.0]
    }

    pub fn kind(self) -> DestinationKind {
        self.of([Queue, Topic])
    }

    pub fn definition(self) -> DefinitionKind {
        self.of([DefinitionKind::Route, DefinitionKind::Factory])
    }
}

impl Form {
    pub fn usage(&self) -> String {
        format!("{} {}", self.keywords, self.arguments).trim_end().to_owned()
    }

    /// The choices for the keyword at `depth`.
    pub fn keywords_at(&self, depth: usize) -> impl Iterator<Item = &'static str> {
        self.keywords.split(' ').nth(depth).into_iter().flat_map(|choices| choices.split('|'))
    }

    pub fn takes_password(&self) -> bool {
        self.arguments.contains("PASSWORD") || self.arguments.contains("=VALUE")
    }
}

macro_rules! forms {
    ($($keywords:literal $arguments:literal $summary:literal => $read:expr,)*) => {
        pub const FORMS: &[Form] = &[
            $(Form { keywords: $keywords, arguments: $arguments, summary: $summary, read: $read },)*
        ];
    };
}

forms! {
    "create queue|topic" "NAME [PROPERTIES]"
        "Add an entry; a pattern allows dynamic destinations" => read::create,
    "delete queue|topic" "NAME" "Remove an entry, its messages, and a topic's own durables"
        => |s, c| Ok(Command::Delete { kind: c.kind(), name: read::pattern(s)? }.into()),
    "delete all queues|topics" "[PATTERN]" "Delete each one that matches; wildcard entries stay"
        => |s, c| Ok(Command::DeleteAll { kind: c.kind(), pattern: read::filter(s)? }.into()),
    "purge queue|topic" "NAME" "Discard the waiting messages"
        => |s, c| Ok(Command::Purge { kind: c.kind(), name: read::pattern(s)? }.into()),
    "purge all queues|topics" "[PATTERN]" "Purge each one that matches"
        => |s, c| Ok(Command::PurgeAll { kind: c.kind(), pattern: read::filter(s)? }.into()),
    "addprop queue|topic" "NAME PROPERTIES" "Set properties, and keep the others"
        => |s, c| read::edit(s, c, Edit::Add),
    "removeprop queue|topic" "NAME PROPERTIES" "Remove properties"
        => |s, c| read::edit(s, c, Edit::Remove),
    "setprop queue|topic" "NAME PROPERTIES" "Set properties, and drop the others"
        => |s, c| read::edit(s, c, Edit::Set),
    "create user" "NAME [\"TEXT\"] [password=PASSWORD]" "Add a user" => read::create_user,
    "set password" "USER [PASSWORD]" "Change a password; the shell asks for it" => read::set_password,
    "delete user" "NAME" "Remove a user, with its memberships and rights"
        => |s, _| Ok(Command::DeleteUser(s.text("the name")?).into()),
    "create group" "NAME [\"TEXT\"]" "Add a group" => read::create_group,
    "delete group" "NAME" "Remove a group, with its rights"
        => |s, _| Ok(Command::DeleteGroup(s.text("the name")?).into()),
    "add member" "GROUP USER[,USER…]" "Put users in a group" => |s, _| read::members(s, true),
    "remove member" "GROUP USER[,USER…]" "Take users out of a group"
        => |s, _| read::members(s, false),
    "grant queue|topic" "NAME [user=|group=]WHO RIGHTS" "Give rights on a destination or pattern"
        => |s, c| read::rights(s, c, true),
    "revoke queue|topic" "NAME [user=|group=]WHO RIGHTS" "Take such rights back"
        => |s, c| read::rights(s, c, false),
    "grant admin" "[user=|group=]WHO RIGHTS" "Give global admin rights"
        => |s, _| read::admin_rights(s, true),
    "revoke admin" "[user=|group=]WHO RIGHTS" "Take such rights back"
        => |s, _| read::admin_rights(s, false),
    "create bridge" "source=KIND:NAME target=KIND:NAME [selector=\"…\"]"
        "Copy what is sent to a source" => |s, _| read::bridge(s, true),
    "delete bridge" "source=KIND:NAME target=KIND:NAME" "Remove a bridge"
        => |s, _| read::bridge(s, false),
    "create durable" "TOPIC NAME [clientid=ID] [selector=\"…\"] [nolocal] [shared]"
        "Start a durable subscription" => read::create_durable,
    "delete durable" "NAME [clientid=ID]" "End a durable subscription, with its messages"
        => |s, _| Ok(Command::DeleteDurable(read::durable(s)?).into()),
    "purge durable" "NAME [clientid=ID]" "Discard a durable subscription's messages"
        => |s, _| Ok(Command::PurgeDurable(read::durable(s)?).into()),
    "delete connection" "ID" "Disconnect a client" => read::delete_connection,
    "delete message" "ID" "Discard a waiting message, by its JMSMessageID"
        => |s, _| Ok(Command::DeleteMessage(s.text("the message's id")?).into()),
    "browse queue" "NAME [\"SELECTOR\"] [LIMIT]" "List messages without taking them" => read::browse,
    "move queue" "FROM TO [SELECTOR]" "Move messages to another queue" => read::move_queue,
    "redeliver" "[SELECTOR]" "Return the messages in $sys.undelivered to their origins"
        => |s, _| Ok(Command::Redeliver { selector: read::trailing_selector(s)? }.into()),
    "create route" "NAME url=URL [KEY=VALUE…]" "Add a route" => read::create_route,
    "create factory" "NAME TYPE [url=URL] [KEY=VALUE…]" "Add a connection factory"
        => read::create_factory,
    "addprop route|factory" "NAME KEY=VALUE…" "Set keys, and keep the others"
        => |s, c| read::edit_definition(s, c, Edit::Add),
    "removeprop route|factory" "NAME KEY…" "Remove keys"
        => |s, c| read::edit_definition(s, c, Edit::Remove),
    "setprop route|factory" "NAME KEY=VALUE…" "Set keys, and drop the others"
        => |s, c| read::edit_definition(s, c, Edit::Set),
    "delete route|factory" "NAME" "Remove a route or factory"
        => |s, c| Ok(Command::DeleteDefinition(c.definition(), s.text("the name")?).into()),
    "create jndiname" "ALIAS queue|topic NAME" "Give a destination a look-up name"
        => read::create_jndi_name,
    "delete jndiname" "ALIAS" "Remove a look-up name"
        => |s, _| Ok(Command::DeleteJndiName(s.text("the alias")?).into()),
    "set server" "KEY=VALUE…" "Change settings of the main file" => read::set_server,
    "compact" "STORE [SECONDS]" "Give a store's dead space back" => read::compact,
    "show queues|topics" "[PATTERN]" "List destinations and wildcard entries"
        => |s, c| Ok(Command::ShowDestinations { kind: c.kind(), pattern: read::filter(s)? }.into()),
    "show queue|topic" "NAME" "Describe one"
        => |s, c| Ok(Command::ShowDestination { kind: c.kind(), name: read::pattern(s)? }.into()),
    "show server|config" "" "Describe the broker's state, or its settings"
        => |_, c| Ok(Command::Show(c.of([Listing::Server, Listing::Config]), None).into()),
    "show durables|consumers|connections" "" "List what clients have open"
        => |_, c| Ok(Command::Show(c.of(read::CLIENTS), None).into()),
    "show durable|consumer|connection" "NAME" "List those of one name, destination or id"
        => |s, c| read::show_named(s, c.of(read::CLIENTS)),
    "show users|groups|bridges|channels|stores" "" "List what is configured"
        => |_, c| Ok(Command::Show(c.of(read::CONFIGURED), None).into()),
    "show user|group|bridge|channel|store" "NAME" "List one; for bridges, those of one source"
        => |s, c| read::show_named(s, c.of(read::CONFIGURED)),
    "show routes|factories|transports|jndinames" "" "List what is kept for other systems"
        => |_, c| Ok(Command::Show(c.of(read::KEPT), None).into()),
    "show route|factory|transport|jndiname" "NAME" "List one"
        => |s, c| read::show_named(s, c.of(read::KEPT)),
    "showacl queue|topic" "NAME" "List the rights that reach a destination" => read::acl_of_name,
    "showacl user|group" "NAME" "List the rights of a user or group" => read::acl_of_principal,
    "showacl admin" "" "List the global admin rights" => read::acl_of_admins,
    "whoami" "" "Print the user's name" => |_, _| Ok(Command::WhoAmI.into()),
    "shutdown" "" "Stop the broker in good order" => |_, _| Ok(Command::Shutdown.into()),
    "connect" "[URL] [USER [PASSWORD]]" "Log in to a broker" => read::connect,
    "disconnect" "" "Log out" => |_, _| Ok(Statement::Disconnect),
    "commit" "" "Does nothing: each change is saved as it is made" => read::commit,
    "autocommit" "[on|off]" "The same" => read::autocommit,
    "echo" "[on|off|TEXT]" "Print a script's commands as they run, or print text" => read::echo,
    "help" "[KEYWORDS]" "Describe the commands" => read::help,
    "exit|quit" "" "End the shell or script" => |_, _| Ok(Statement::Exit),
}
