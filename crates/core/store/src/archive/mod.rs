//! Every row of a store, and the objects of embedded buckets, in one file that either kind of store can load.
//!
//! The file is a line that names it, the master key's fingerprint, and a zstd stream that `encryption`
//! seals. The stream is frames, each a length and a record: a `Head`; for each table its `Layout`,
//! batches of its rows and an empty batch; then each [`ArchiveEntry`], and an absent one.

mod dump;
mod encryption;
mod frames;
mod load;
mod signed;

use lakebinder_model::{Properties, Result, Timestamp};

pub use dump::Dump;
pub use frames::{ArchiveReader, ArchiveWriter};
pub use load::restore;

use crate::codec::stored_structs;
use crate::sql::{Backend, Mode, Sqlite, params};

/// The sources of ids, which each kind of store keeps in its own way.
const COUNTERS: [&str; 2] = ["object_ids", "partition_ids"];

/// What an archive says of itself.
#[derive(Clone, Debug)]
pub struct Head {
    pub release: String,
    pub made_at: Timestamp,
    /// How many migrations its store had.
    pub format: i64,
    counters: Vec<i64>,
    tables: i64,
}

/// A bucket, or a file in one.
pub struct ArchiveEntry {
    /// From the folder that holds the buckets.
    pub path: String,
    pub object: Option<ArchivedObject>,
}

/// Its bytes follow its frame.
pub struct ArchivedObject {
    pub size: i64,
    pub modified_at: Timestamp,
    pub etag: String,
    pub headers: Properties,
}

#[derive(PartialEq)]
struct Layout {
    table: String,
    columns: Vec<String>,
    /// Each column's type, as SQLite spells it.
    types: Vec<String>,
}

stored_structs! {
    Head { release, made_at, format, counters, tables }
    Layout { table, columns, types }
    ArchiveEntry { path, object }
    ArchivedObject { size, modified_at, etag, headers }
}

/// The table layouts of a store of this format. They are read from an in-memory store, so that no new table can be left
/// out.
fn layouts(format: usize) -> Result<Vec<Layout>> {
    let mut layouts = Vec::<Layout>::new();
    Sqlite::open(":memory:".as_ref())?.run(Mode::Write, &mut |sql| {
        crate::migrations::migrate(sql, format)?;
        let columns = "SELECT t.name, c.name, c.type FROM sqlite_schema AS t, pragma_table_info(t.name) AS c \
                       WHERE t.type = 'table' AND t.name NOT IN ('counters', 'migrations', 'sqlite_sequence') \
                       ORDER BY t.name, c.cid";
        let all = sql.all(columns, params![], |row| Ok([row.text(0)?, row.text(1)?, row.text(2)?].map(String::from)))?;
        let of = |same: &[[String; 3]], part: usize| Vec::from_iter(same.iter().map(|it| it[part].clone()));
        let layout = |same: &[[String; 3]]| Layout { table: same[0][0].clone(), columns: of(same, 1), types: of(same, 2) };
        layouts = all.chunk_by(|one, other| one[0] == other[0]).map(layout).collect();
        Ok(())
    })?;
    Ok(layouts)
}
