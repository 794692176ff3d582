//! Declared partition indexes, and the search for the partitions that would break one.

use std::ops::ControlFlow;

use lakebinder_model::{
    InvalidIndexValue, KeyValue, PartitionIndex, Result, Segment, Table, has_reserved_character,
    read_values,
};

use super::body::ScannedPartition;
use super::terms::{Range, TermEncoder};
use crate::codec::encode;
use crate::sql::{CONTINUE, params};
use crate::{Reader, TableRecord, Writer};

impl Reader<'_> {
    pub fn partition_indexes(&self, table: &Table) -> Result<Vec<PartitionIndex>> {
        let sql = "SELECT body FROM partition_indexes WHERE table_id = ?1";
        Ok(self.sql.one(sql, params![table.id], |row| row.record(0))?.unwrap_or_default())
    }

    /// The values of up to `limit` partitions that have this `violation` in the key at `position`.
    pub fn invalid_partitions(
        &self,
        table: &TableRecord,
        position: usize,
        violation: InvalidIndexValue,
        limit: usize,
    ) -> Result<Vec<Vec<String>>> {
        let encoder = table.encoder();
        match violation {
            InvalidIndexValue::WrongType => {
                self.partitions_holding(&encoder, position, &KeyValue::Invalid, limit)
            }
            InvalidIndexValue::Missing => {
                self.partitions_holding(&encoder, position, &KeyValue::Missing, limit)
            }
            InvalidIndexValue::ReservedCharacter => {
                self.first_values(&encoder, "reserved", encoder.everything(), limit, |values| {
                    values.get(position).is_some_and(|value| has_reserved_character(value))
                })
            }
        }
    }

    pub(super) fn partitions_holding(
        &self,
        encoder: &TermEncoder,
        position: usize,
        value: &KeyValue,
        limit: usize,
    ) -> Result<Vec<Vec<String>>> {
        let (index, range) = if position < encoder.index_count() {
            (position, encoder.starting_with(value))
        } else {
            (0, encoder.everything())
        };
        let holds = |values: &[String]| read_values(&encoder.types, values)[position] == *value;
        self.first_values(encoder, &format!("k{index}"), range, limit, holds)
    }

    fn first_values(
        &self,
        encoder: &TermEncoder,
        column: &str,
        range: Range,
        limit: usize,
        keep: impl Fn(&[String]) -> bool,
    ) -> Result<Vec<Vec<String>>> {
        let mut kept = Vec::new();
        let _ = self.scan(column, vec![range], Segment::default(), limit, |identity, stored| {
            kept.extend(
                Some(ScannedPartition::read(encoder, identity, stored)?.values)
                    .filter(|values| keep(values)),
            );
            if kept.len() < limit { CONTINUE } else { Ok(ControlFlow::Break(())) }
        })?;
        Ok(kept)
    }
}

impl Writer<'_> {
    pub fn put_partition_indexes(&self, table: &Table, indexes: Vec<PartitionIndex>) -> Result<()> {
        let sql = "INSERT INTO partition_indexes VALUES (?1, ?2) ON CONFLICT (table_id) DO UPDATE SET body = excluded.body";
        self.sql.execute(sql, params![table.id, encode(&indexes)]).map(drop)
    }
}
