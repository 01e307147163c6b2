//! `ringcast unsubscribe`

use clap::Args;

use super::arguments::Server;
use crate::Connection;

#[derive(Debug, Args)]
pub struct Unsubscribe {
    /// The durable subscription to delete, with all the messages that it holds
    #[arg(long, value_name = "NAME")]
    durable: String,
    /// The client id that it was made with
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    #[command(flatten)]
    server: Server,
}

impl Unsubscribe {
    pub fn run(self) -> anyhow::Result<()> {
        let options = self.server.options()?.client_id(self.client_id.unwrap_or_default());
        Ok(Connection::connect(options)?.delete_durable(&self.durable)?)
    }
}
