//! A journal's files as rows. A file has a length, and extents that never overlap; what none covers
//! reads as zeros.
//!
//! Each operation is one statement, and so one transaction, which does nothing unless the epoch is
//! the caller's. One that writes also locks the epoch's row, so no takeover can pass it. Doing any
//! of them twice does no harm.

use std::io;
use std::path::Path;

use tokio_postgres::{Client, Statement};

use super::session::{Fault, Session};
use crate::store::{Op, Task};

const APPEND: &str = "
    WITH fence AS (SELECT FROM ringcast_owner WHERE epoch = $1 FOR SHARE)
    INSERT INTO ringcast_extents
    SELECT store, name, start, $1, $2, bytes
    FROM fence, unnest($3::text[], $4::text[], $5::bigint[], $6::bytea[])
        AS batch (store, name, start, bytes)
    ON CONFLICT (store, name, start) DO UPDATE SET epoch = $1, change = $2, bytes = excluded.bytes";
/// Replaces all of a file from `$5` on. With a length, `$7`, it makes the file.
const REWRITE: &str = "
    WITH fence AS (UPDATE ringcast_owner SET change = $2 WHERE epoch = $1 RETURNING 1),
    made AS (
        INSERT INTO ringcast_files SELECT $3::text, $4::text, $7::bigint FROM fence
        WHERE $7::bigint IS NOT NULL
        ON CONFLICT (store, name) DO UPDATE SET length = excluded.length
    ),
    later AS (
        DELETE FROM ringcast_extents USING fence WHERE store = $3 AND name = $4 AND start > $5
    ),
    earlier AS (
        UPDATE ringcast_extents SET bytes = substr(bytes, 1, ($5 - start)::integer) FROM fence
        WHERE store = $3 AND name = $4 AND start < $5 AND start + length(bytes) > $5
    )
    INSERT INTO ringcast_extents SELECT $3, $4, $5, $1, $2, $6::bytea FROM fence
    ON CONFLICT (store, name, start) DO UPDATE SET epoch = $1, change = $2, bytes = excluded.bytes";
const REMOVE: &str = "
    WITH fence AS (UPDATE ringcast_owner SET change = $2 WHERE epoch = $1 RETURNING 1),
    file AS (DELETE FROM ringcast_files USING fence WHERE store = $3 AND name = $4),
    extents AS (DELETE FROM ringcast_extents USING fence WHERE store = $3 AND name = $4)
    SELECT FROM fence";
/// The file's length, with each extent's part of `$4..$5`.
const READ: &str = "
    SELECT file.length, greatest(start, $4), CASE
        WHEN start IS NULL THEN NULL
        WHEN start >= $4 AND start + length(bytes) <= $5 THEN bytes
        ELSE substr(
            bytes,
            (greatest(start, $4) - start + 1)::integer,
            (least($5, file.length) - greatest(start, $4))::integer
        )
    END
    FROM ringcast_owner AS owner
    LEFT JOIN ringcast_files AS file ON file.store = $2 AND file.name = $3
    LEFT JOIN ringcast_extents AS extent ON extent.store = $2 AND extent.name = $3
        AND start < $5 AND $4 < file.length AND start >= (
            SELECT coalesce(max(start), 0) FROM ringcast_extents
            WHERE store = $2 AND name = $3 AND start <= $4
        )
    WHERE owner.epoch = $1";

#[derive(Debug)]
pub struct Statements {
    append: Statement,
    rewrite: Statement,
    remove: Statement,
    read: Statement,
}

impl Statements {
    pub async fn prepare(client: &Client) -> Result<Self, Fault> {
        use tokio_postgres::types::Type;
        let types = [Type::INT8, Type::INT8, Type::TEXT, Type::TEXT, Type::INT8];
        let read_types = [Type::INT8, Type::TEXT, Type::TEXT, Type::INT8, Type::INT8];
        Ok(Self {
            append: client.prepare_typed(APPEND, &types[..2]).await?,
            rewrite: client.prepare_typed(REWRITE, &types).await?,
            remove: client.prepare_typed(REMOVE, &types[..4]).await?,
            read: client.prepare_typed(READ, &read_types).await?,
        })
    }
}

/// Who writes, and which of its writes this is.
#[derive(Debug, Clone, Copy)]
pub struct Stamp {
    pub epoch: i64,
    pub change: i64,
}

/// Where an extent is.
#[derive(Debug, Clone, Default)]
pub struct Place {
    pub store: String,
    pub name: String,
    pub start: i64,
}

impl Place {
    pub fn of(task: &Task) -> Self {
        let last = |path: Option<&Path>| {
            path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
        };
        let start = match task.op {
            Op::Write { offset } | Op::Read { offset, .. } => bigint(offset),
            _ => 0,
        };
        Self { store: last(task.path.parent()), name: last(Some(&task.path)), start }
    }
}

/// A store's name, a file's name and its length.
pub type Listed = (String, String, u64);

fn bigint(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

impl Session {
    pub async fn list(&self) -> Result<Vec<Listed>, Fault> {
        let rows = self.client.query("SELECT store, name, length FROM ringcast_files", &[]).await?;
        let listed = |row: &tokio_postgres::Row| {
            Ok((row.try_get(0)?, row.try_get(1)?, row.try_get::<_, i64>(2)?.max(0) as u64))
        };
        rows.iter().map(listed).collect()
    }

    /// Commits batches, each at the end of its file. Returns false if the epoch is another's.
    pub async fn append(&self, stamp: Stamp, tasks: &[&Task]) -> Result<bool, Fault> {
        let places = Vec::from_iter(tasks.iter().map(|task| Place::of(task)));
        let stores = Vec::from_iter(places.iter().map(|place| &place.store));
        let names = Vec::from_iter(places.iter().map(|place| &place.name));
        let starts = Vec::from_iter(places.iter().map(|place| place.start));
        let batches = Vec::from_iter(tasks.iter().map(|task| &task.buffer[..]));
        let (client, statement) = (&self.client, &self.statements.append);
        let Stamp { epoch, change } = &stamp;
        let rows =
            client.execute(statement, &[epoch, change, &stores, &names, &starts, &batches]).await?;
        Ok(rows > 0)
    }

    /// Does any task. A write drops whatever lay after it, which a journal never needs. `None` if
    /// the epoch is another's.
    pub async fn perform(
        &self,
        stamp: Stamp,
        task: &mut Task,
    ) -> Result<Option<io::Result<()>>, Fault> {
        let (Stamp { epoch, change }, Place { store, name, start }) = (&stamp, &Place::of(task));
        let (client, statements) = (&self.client, &self.statements);
        let length = match task.op {
            Op::Sync => return Ok(Some(Ok(()))),
            Op::Read { length, .. } => return self.read(*epoch, length, task).await,
            Op::Remove => {
                let rows =
                    client.execute(&statements.remove, &[epoch, change, store, name]).await?;
                return Ok((rows > 0).then_some(Ok(())));
            }
            Op::Write { .. } | Op::Relabel => None,
            Op::Create { length, .. } => Some(bigint(length)),
            Op::Replace => Some(bigint(task.buffer.len() as u64)),
        };
        let end = task.buffer.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let bytes = &task.buffer[..end];
        let rows = client
            .execute(&statements.rewrite, &[epoch, change, store, name, start, &bytes, &length])
            .await?;
        Ok((rows > 0).then_some(Ok(())))
    }

    async fn read(
        &self,
        epoch: i64,
        length: usize,
        task: &mut Task,
    ) -> Result<Option<io::Result<()>>, Fault> {
        let Place { store, name, start } = Place::of(task);
        // A journal's offsets have 32 bits, whatever a row says.
        let end = start.saturating_add(bigint(length as u64)).min(u32::MAX.into());
        let rows = self
            .client
            .query(&self.statements.read, &[&epoch, &store, &name, &start, &end])
            .await?;
        let Some(first) = rows.first() else { return Ok(None) };
        let Some(file_bytes) = first.try_get::<_, Option<i64>>(0)? else {
            return Ok(Some(Err(io::ErrorKind::NotFound.into())));
        };
        task.buffer = vec![0; end.min(file_bytes).saturating_sub(start).max(0) as usize];
        for row in &rows {
            let (at, bytes): (i64, Option<&[u8]>) = (row.try_get(1)?, row.try_get(2)?);
            if let Some((room, bytes)) = task.buffer.get_mut((at - start) as usize..).zip(bytes) {
                let shared = room.len().min(bytes.len());
                room[..shared].copy_from_slice(&bytes[..shared]);
            }
        }
        Ok(Some(Ok(())))
    }
}
