//! Carries out admin commands. Each is checked against its user's `rights`, acts through the
//! [`Hub`], and if it changed something is logged and announced.

mod accounts;
mod clients;
mod destinations;
mod listings;
mod messages;
mod reply;
mod rights;
mod routes;
mod server;
mod tables;

use std::sync::Arc;

pub use reply::{Reply, Rows};
pub use tables::{DestinationListing, QUEUE_FLAGS, TOPIC_FLAGS};

use super::Hub;
pub use super::language::Command;
use super::language::{Statement, parse};
use crate::config::{Alias, Change, Config, DefinitionKind, Grant, Permission};
use crate::wire::{ErrorCode, Refusal};

type Outcome = Result<Reply, Refusal>;

/// A user, and the configuration as it was when their command came.
struct Caller<'a> {
    hub: &'a Arc<Hub>,
    config: Arc<Config>,
    user: &'a str,
}

/// Runs one line for `user`, who has logged in, and gives its [`Reply`] as JSON.
pub async fn answer(hub: &Arc<Hub>, user: &str, line: &str) -> Result<String, Refusal> {
    let reply = match parse(line).map_err(bad_command)? {
        Statement::Command(command) => execute(hub, user, command).await?,
        Statement::Say(text) => Reply::said(text),
        Statement::Blank => return Err(bad_command("the command is empty")),
        Statement::AskPassword(_) => return Err(bad_command("the password is missing")),
        _ => return Err(bad_command("this command is only for `ringcast admin`")),
    };
    if reply.rows.is_none() {
        return serde_json::to_string(&reply).map_err(stopping);
    }
    // A long listing would keep logins and metrics waiting on this thread.
    let json = tokio::task::spawn_blocking(move || serde_json::to_string(&reply)).await;
    json.map_err(stopping)?.map_err(stopping)
}

async fn execute(hub: &Arc<Hub>, user: &str, command: Command) -> Outcome {
    if !waits_for_stores(&command) {
        return carry_out(hub, user, command).await;
    }
    let (own_hub, user) = (hub.clone(), user.to_owned());
    hub.outages.see_through(async move { carry_out(&own_hub, &user, command).await }).await
}

fn waits_for_stores(command: &Command) -> bool {
    matches!(
        command,
        Command::Delete { .. }
            | Command::DeleteAll { .. }
            | Command::Purge { .. }
            | Command::PurgeAll { .. }
            | Command::DeleteDurable(_)
            | Command::PurgeDurable(_)
            | Command::DeleteMessage(_)
            | Command::DeleteDefinition(DefinitionKind::Route, _)
            | Command::Compact(_)
    )
}

async fn carry_out(hub: &Arc<Hub>, user: &str, command: Command) -> Outcome {
    let caller = Caller { hub, config: hub.config(), user };
    let (change, stops) = (command.change(), matches!(command, Command::Shutdown));
    let outcome = match caller.authorize(&command) {
        Ok(()) => caller.run(command).await,
        Err(refusal) => Err(refusal),
    };
    match (&outcome, change) {
        (Ok(_), Some(change)) => caller.record(&change).await,
        (Err(refusal), Some(command)) => {
            tracing::warn!(user, command, code = refusal.code().name(), "admin command failed")
        }
        (_, None) => {}
    }
    if stops && outcome.is_ok() {
        // This task runs once the reply is on its way, and a core takes its errands in order.
        let remote = hub.remote.clone();
        tokio::spawn(async move {
            let _ = remote.ping().await;
            remote.stop();
        });
    }
    outcome
}

impl Caller<'_> {
    async fn run(&self, command: Command) -> Outcome {
        match command {
            Command::Create { kind, name, properties } => {
                let done = format!("Created {kind} {name}");
                self.change(Change::CreateDestination { kind, name, properties }, done).await
            }
            Command::Edit { kind, name, edit, properties } => {
                let done = format!("Changed {kind} {name}");
                self.change(Change::EditDestination { kind, name, edit, properties }, done).await
            }
            Command::Delete { kind, name } => self.delete(kind, name).await,
            Command::DeleteAll { kind, pattern } => self.delete_all(kind, pattern).await,
            Command::Purge { kind, name } => self.purge(kind, name).await,
            Command::PurgeAll { kind, pattern } => self.purge_all(kind, pattern).await,
            Command::CreateUser { name, description, password } => {
                self.create_user(name, description, password).await
            }
            Command::SetPassword { user, password } => self.set_password(user, password).await,
            Command::DeleteUser(name) => {
                let done = format!("Deleted user {name}");
                self.change(Change::DeleteUser { name }, done).await
            }
            Command::CreateGroup { name, description } => {
                let done = format!("Created group {name}");
                self.change(Change::CreateGroup { name, description }, done).await
            }
            Command::DeleteGroup(name) => {
                let done = format!("Deleted group {name}");
                self.change(Change::DeleteGroup { name }, done).await
            }
            Command::Members { adds, group, users } => self.members(adds, group, users).await,
            Command::Rights { grants, kind, name, who, rights } => {
                let permission = Permission::Destination { kind, pattern: name, rights };
                self.grant(grants, Grant { principal: self.principal(who)?, permission }).await
            }
            Command::AdminRights { grants, who, rights } => {
                let permission = Permission::Admin(rights);
                self.grant(grants, Grant { principal: self.principal(who)?, permission }).await
            }
            Command::CreateBridge { ends, selector } => {
                let done = format!("Created bridge {ends}");
                let (source_kind, source, target) = (ends.source_kind, ends.source, ends.target);
                let selector = selector.map(|selector| selector.as_str().to_owned());
                self.change(Change::CreateBridge { source_kind, source, target, selector }, done)
                    .await
            }
            Command::DeleteBridge(ends) => {
                let done = format!("Deleted bridge {ends}");
                let (source_kind, source, target) = (ends.source_kind, ends.source, ends.target);
                self.change(Change::DeleteBridge { source_kind, source, target }, done).await
            }
            Command::CreateDurable(durable) => self.create_durable(durable).await,
            Command::DeleteDurable(choice) => self.delete_durable(&choice).await,
            Command::PurgeDurable(choice) => self.purge_durable(&choice).await,
            Command::DeleteConnection(id) => self.delete_connection(id).await,
            Command::DeleteMessage(id) => self.delete_message(id).await,
            Command::Browse { queue, selector, limit } => {
                self.browse(&queue, selector, limit).await
            }
            Command::Move { from, to, selector } => self.move_queue(&from, &to, selector).await,
            Command::Redeliver { selector } => self.redeliver(selector).await,
            Command::CreateDefinition { kind, name, properties: settings } => {
                let done = format!("Created {kind} {name}");
                self.change(Change::CreateDefinition { kind, name, settings }, done).await
            }
            Command::EditDefinition { kind, name, edit, properties: settings } => {
                let done = format!("Changed {kind} {name}");
                self.change(Change::EditDefinition { kind, name, edit, settings }, done).await
            }
            Command::DeleteDefinition(DefinitionKind::Route, name) => self.delete_route(name).await,
            Command::DeleteDefinition(kind, name) => {
                let done = format!("Deleted {kind} {name}");
                self.change(Change::DeleteDefinition { kind, name }, done).await
            }
            Command::CreateJndiName { alias: name, destination } => {
                let done = format!("{name} now stands for {destination}");
                self.change(Change::CreateAlias(Alias { name, destination }), done).await
            }
            Command::DeleteJndiName(name) => {
                let done = format!("Deleted JNDI name {name}");
                self.change(Change::DeleteAlias { name }, done).await
            }
            Command::SetServer(settings) => {
                let changes = settings.into_iter().map(Change::SetServer).collect();
                Ok(Reply::said("Changed the settings").noting(self.hub.change(changes).await?))
            }
            Command::Compact(store) => {
                self.hub.remote.compact(&store).await?;
                Ok(Reply::said(format_args!("Compacted store {store}")))
            }
            Command::ShowDestinations { kind, pattern } => {
                self.show_destinations(kind, pattern).await
            }
            Command::ShowDestination { kind, name } => self.show_destination(kind, name).await,
            Command::Show(listing, name) => self.show(listing, name.as_deref()).await,
            Command::ShowAcl(acl) => self.show_acl(&acl),
            Command::WhoAmI => Ok(Reply::said(self.user)),
            Command::Shutdown => Ok(Reply::said("The broker is stopping")),
        }
    }

    async fn change(&self, change: Change, done: String) -> Outcome {
        Ok(Reply::said(done).noting(self.hub.change(vec![change]).await?))
    }

    async fn record(&self, command: &str) {
        tracing::info!(user = self.user, command, "admin change");
        // It fails only in a broker that is stopping, and the change stands.
        let _ = self.hub.remote.announce_change(self.user, command).await;
    }
}

fn bad_command(reason: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::BAD_COMMAND, reason)
}

fn not_found(what: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::NOT_FOUND, format_args!("there is no {what}"))
}

fn stopping(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::SHUTTING_DOWN, cause)
}

/// `1 message`, or `2 messages`.
fn counted(count: impl Into<u64>, noun: impl std::fmt::Display) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
