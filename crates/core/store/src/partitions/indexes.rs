//! Declared partition indexes, and the search for the partitions that would break one.

use std::ops::ControlFlow;

use lakebinder_model::{
    InvalidIndexValue, KeyValue, PartitionIndex, Result, Segment, Table, has_reserved_character,
    read_values,
};

use super::body::Found;
use super::terms::{Filing, Range};
use crate::codec::encode;
use crate::sql::{CONTINUE, params};
use crate::{Reader, TableRecord, Writer};

impl Reader<'_> {
    pub fn partition_indexes(&self, table: &Table) -> Result<Vec<PartitionIndex>> {
        let sql = "SELECT body FROM partition_indexes WHERE table_id = ?1";
        Ok(self.sql.one(sql, params![table.id], |row| row.record(0))?.unwrap_or_default())
    }

    /// The values of up to `most` partitions that have `flaw` in the key at `position`.
    pub fn flawed_partitions(
        &self,
        table: &TableRecord,
        position: usize,
        flaw: InvalidIndexValue,
        most: usize,
    ) -> Result<Vec<Vec<String>>> {
        let filing = table.filing();
        match flaw {
            InvalidIndexValue::WrongType => {
                self.partitions_holding(&filing, position, &KeyValue::Invalid, most)
            }
            InvalidIndexValue::Missing => {
                self.partitions_holding(&filing, position, &KeyValue::Missing, most)
            }
            InvalidIndexValue::ReservedCharacter => {
                self.first_values(&filing, "reserved", filing.everything(), most, |values| {
                    values.get(position).is_some_and(|value| has_reserved_character(value))
                })
            }
        }
    }

    pub(super) fn partitions_holding(
        &self,
        filing: &Filing,
        position: usize,
        value: &KeyValue,
        most: usize,
    ) -> Result<Vec<Vec<String>>> {
        let (index, range) = if position < filing.index_count() {
            (position, filing.starting_with(value))
        } else {
            (0, filing.everything())
        };
        let holds = |values: &[String]| read_values(&filing.types, values)[position] == *value;
        self.first_values(filing, &format!("k{index}"), range, most, holds)
    }

    fn first_values(
        &self,
        filing: &Filing,
        column: &str,
        range: Range,
        most: usize,
        keep: impl Fn(&[String]) -> bool,
    ) -> Result<Vec<Vec<String>>> {
        let mut kept = Vec::new();
        let _ = self.scan(column, vec![range], Segment::default(), most, |identity, stored| {
            kept.extend(
                Some(Found::read(filing, identity, stored)?.values).filter(|values| keep(values)),
            );
            if kept.len() < most { CONTINUE } else { Ok(ControlFlow::Break(())) }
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
