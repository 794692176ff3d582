//! Partitions by their values. Writes need the table to be locked.

mod body;
mod indexes;
mod plan;
mod query;
mod regions;
mod scan;
mod templates;
mod terms;

use std::collections::HashSet;
use std::ops::ControlFlow;

use lakebinder_model::{
    Error, KeyType, Partition, PartitionDefinition, PartitionId, Result, Segment, Timestamp,
    has_reserved_character,
};

pub use query::{PartitionCursor, PartitionQuery};

use self::body::{Body, ScannedPartition};
use self::templates::{TemplateReader, TemplateWriter};
use self::terms::TermEncoder;
use crate::codec::encode;
use crate::sql::{CONTINUE, Params, Value, params};
use crate::sweep::Garbage;
use crate::{Page, Reader, TableRecord, Writer};

/// A batch has no next page, so one that is too large for memory has to be refused.
const MAX_BATCH_BYTES: usize = 128 << 20;

impl TableRecord {
    fn encoder(&self) -> TermEncoder {
        TermEncoder::new(self.partition_set, self.definition.key_types())
    }
}

impl Reader<'_> {
    /// For each list of values, the partition that has them.
    pub fn partitions_by_values(
        &self,
        table: &TableRecord,
        wanted: &[&[String]],
    ) -> Result<Vec<Option<Partition>>> {
        let found =
            self.each_by_values("SELECT k0, body FROM partitions WHERE k0 = ?1", table, wanted)?;
        let mut templates = TemplateReader::new(self, table);
        let mut total = 0;
        let mut complete = |found: ScannedPartition| {
            let (partition, bytes) = found.complete(&mut templates)?;
            add_to_batch(&mut total, bytes).map(|()| partition)
        };
        found.into_iter().map(|found| found.map(&mut complete).transpose()).collect()
    }

    pub fn has_partitions(&self, table: &TableRecord) -> Result<bool> {
        let (sql, all) = (
            "SELECT k0 FROM partitions WHERE k0 >= ?1 AND k0 < ?2 LIMIT 1",
            table.encoder().everything(),
        );
        Ok(self.sql.one(sql, params![all.start, all.end], |_| Ok(()))?.is_some())
    }

    fn each_by_values(
        &self,
        sql: &str,
        table: &TableRecord,
        wanted: &[&[String]],
    ) -> Result<Vec<Option<ScannedPartition>>> {
        let encoder = table.encoder();
        let runs: Vec<_> =
            wanted.iter().map(|values| params![encoder.encode_values(values).identity()]).collect();
        let mut found: Vec<_> = wanted.iter().map(|_| None).collect();
        let mut total = 0;
        self.sql.query_each(sql, &runs, &mut |run, row| {
            add_to_batch(&mut total, row.blob(1)?.len())?;
            found[run] = Some(ScannedPartition::read(&encoder, row.blob(0)?, row.blob(1)?)?);
            CONTINUE
        })?;
        Ok(found)
    }
}

impl Writer<'_> {
    /// For each partition, false if one with its values was already there.
    pub fn insert_partitions(
        &self,
        table: &TableRecord,
        created_at: Timestamp,
        new: &[&PartitionDefinition],
    ) -> Result<Vec<bool>> {
        let encoder = table.encoder();
        let mut templates = TemplateWriter::new(self, table);
        let mut rows = Vec::with_capacity(new.len());
        let ids = self.sql.new_ids("partition_ids", new.len())?;
        for (&id, definition) in ids.iter().zip(new) {
            let body = Body::new(table, (PartitionId(id), created_at), definition, &mut templates)?;
            rows.push(row(&encoder, &definition.values, body));
        }
        let inserted = self.insert_rows(&encoder, &rows)?;
        Ok(ids.iter().map(|id| inserted.contains(id)).collect())
    }

    /// Gives a partition a new definition, and keeps its id. False if that would move it onto another.
    pub fn replace_partition(
        &self,
        table: &TableRecord,
        old: &Partition,
        new: &PartitionDefinition,
    ) -> Result<bool> {
        let encoder = table.encoder();
        let mut body =
            Body::new(table, (old.id, old.created_at), new, &mut TemplateWriter::new(self, table))?;
        let encoded = encoder.encode_values(&old.definition.values);
        if new.values == old.definition.values {
            body.values = (!encoded.is_exact()).then(|| new.values.clone());
            self.sql.execute(
                "UPDATE partitions SET body = ?2 WHERE k0 = ?1",
                params![encoded.identity(), encode(&body)],
            )?;
            return Ok(true);
        }
        let moved =
            self.insert_rows(&encoder, &[row(&encoder, &new.values, body)])?.contains(&old.id.0);
        if moved {
            self.sql
                .execute("DELETE FROM partitions WHERE k0 = ?1", params![encoded.identity()])?;
        }
        Ok(moved)
    }

    /// For each list of values, whether there was such a partition. Its statistics go with it.
    pub fn delete_partitions(
        &self,
        table: &TableRecord,
        unwanted: &[&[String]],
    ) -> Result<Vec<bool>> {
        let deleted = self.each_by_values(
            "DELETE FROM partitions WHERE k0 = ?1 RETURNING k0, body",
            table,
            unwanted,
        )?;
        self.drop_statistics(
            table,
            deleted.iter().flatten().map(|found| PartitionId(found.body.id)),
        )?;
        Ok(deleted.iter().map(Option::is_some).collect())
    }

    /// Copies every partition into a new set, indexed by `types`, and returns that set's id.
    pub(crate) fn reindex_partitions(
        &self,
        table: &TableRecord,
        types: Vec<KeyType>,
    ) -> Result<i64> {
        let set = self.new_object_id()?.0;
        let (old, new) = (table.encoder(), TermEncoder::new(set, types));
        let mut rest = old.everything();
        loop {
            let mut page = Page::new(1000);
            let _ = self.scan(
                "k0",
                vec![rest.clone()],
                Segment::default(),
                page.wanted(),
                |term, stored| {
                    let found = ScannedPartition::read(&old, term, stored)?;
                    let flow = page.offer(row(&new, &found.values, found.body), found.bytes);
                    if flow == ControlFlow::Break(()) {
                        rest.start = term.to_vec();
                    }
                    Ok(flow)
                },
            )?;
            self.insert_rows(&new, &page.items)?;
            if !page.more {
                self.discard(table.account, Garbage::PartitionSet, table.partition_set)?;
                return Ok(set);
            }
        }
    }

    /// Deletes up to `limit` partitions of a discarded set, and returns their terms in order.
    pub(crate) fn delete_partitions_of_set(
        &self,
        set: i64,
        from: &[u8],
        limit: usize,
    ) -> Result<Vec<Vec<u8>>> {
        let all = TermEncoder::new(set, Vec::new()).everything();
        let start = from.max(&all.start);
        let sql = "SELECT k0 FROM partitions WHERE k0 >= ?1 AND k0 < ?2 ORDER BY k0 LIMIT ?3";
        let terms = self
            .sql
            .all(sql, params![start, &all.end[..], limit], |row| Ok(row.blob(0)?.to_vec()))?;
        if let Some(last) = terms.last() {
            self.sql.execute(
                "DELETE FROM partitions WHERE k0 >= ?1 AND k0 <= ?2",
                params![start, &last[..]],
            )?;
        }
        Ok(terms)
    }

    /// Returns the ids of those that were not there yet.
    fn insert_rows(&self, encoder: &TermEncoder, rows: &[Params<'_>]) -> Result<HashSet<i64>> {
        let terms: String = (0..encoder.index_count()).map(|index| format!(", k{index}")).collect();
        let (target, ending) = (
            format!("partitions (spread, reserved, body{terms})"),
            "ON CONFLICT (k0) DO NOTHING RETURNING body",
        );
        Ok(HashSet::from_iter(
            self.sql.insert_all(&target, rows, ending, |row| Ok(row.record::<Body>(0)?.id))?,
        ))
    }
}

fn add_to_batch(total: &mut usize, bytes: usize) -> Result<()> {
    *total += bytes;
    if *total > MAX_BATCH_BYTES {
        return Err(Error::invalid(format!(
            "These partitions hold over {} MiB. Name fewer at once.",
            MAX_BATCH_BYTES >> 20
        )));
    }
    Ok(())
}

fn row(encoder: &TermEncoder, values: &[String], mut body: Body) -> Params<'static> {
    let encoded = encoder.encode_values(values);
    body.values = (!encoded.is_exact()).then(|| values.to_vec());
    let is_reserved = values.iter().any(|value| has_reserved_character(value));
    let reserved = if is_reserved { encoded.identity().into() } else { Value::NullBlob };
    let mut row = params![scan::spread(values), reserved, encode(&body)];
    row.extend((0..encoder.index_count()).map(|index| encoded.term(index, body.id).into()));
    row
}
