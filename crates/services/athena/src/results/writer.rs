//! Where a statement's answer goes: into Athena's files, or into the store.

use std::io::Write;

use lakebinder_catalog::RESULT_PIECE_BYTES;
use lakebinder_lake::{Folder, Upload};

use super::{Run, columns_of};
use crate::error::{Fault, Result};
use crate::results::{self, write_batch, write_row};
use crate::scan::storage_failure;
use crate::syntax::ast;
use crate::types::Type;

const MOST_KEPT_BYTES: i64 = 256 << 20;
const PIECES_AT_ONCE: usize = 8;

impl Run<'_> {
    pub(super) fn select(&mut self, query: &ast::Query) -> Result<()> {
        let relation = self.planner().plan(query)?;
        let ((names, kinds), plan) = (columns_of(&relation), self.prepare(&relation)?);
        self.ending.outcome.columns =
            names.iter().zip(&kinds).map(|(name, kind)| results::column(name, kind)).collect();
        self.ending.outcome.update_count = Some(0);
        let (mut file, mut bytes) = (self.create_beside("")?, Vec::new());
        let (session, runner) = (self.session, self.runner);
        let mut send = |run: &mut Self, bytes: &mut Vec<u8>| match &mut file {
            Some(file) => {
                run.ending.outcome.result_bytes += bytes.len() as i64;
                file.write_all(&std::mem::take(bytes))
                    .map_err(|error| storage_failure(file.url(), &error))
            }
            None => run.keep(std::mem::take(bytes)),
        };
        write_row(&mut bytes, names.iter().map(Some));
        runner.run(session, &plan, |batch| {
            self.ending.outcome.output_rows += batch.num_rows() as i64;
            write_batch(&mut bytes, &batch, &kinds);
            send(self, &mut bytes)
        })?;
        send(self, &mut bytes)?;
        file.map(|file| self.finish(file)).transpose()?;
        self.write_metadata()
    }

    /// For statements whose answer is text. The first row of a header is given like any other.
    pub(super) fn answer(&mut self, columns: &[&str], rows: Vec<Vec<String>>) -> Result<()> {
        self.ending.outcome.columns =
            columns.iter().map(|name| results::column(name, &Type::TEXT)).collect();
        self.ending.outcome.output_rows = rows.len() as i64;
        self.keep_rows(&rows)?;
        self.write_beside(
            "",
            rows.iter().map(|row| row.join("\t")).collect::<Vec<_>>().join("\n").as_bytes(),
        )?;
        if columns.is_empty() { Ok(()) } else { self.write_metadata() }
    }

    /// For statements that write data files.
    pub(super) fn report(&mut self, rows: usize, urls: Vec<String>) -> Result<()> {
        let outcome = &mut self.ending.outcome;
        (outcome.columns, outcome.update_count) =
            (vec![results::column("rows", &Type::BigInt)], Some(rows as i64));
        outcome.manifest =
            self.query.output.as_ref().map(|output| format!("{output}-manifest.csv"));
        outcome.output_rows = rows as i64;
        self.write_beside(
            "-manifest.csv",
            urls.iter().flat_map(|url| [url, "\n"]).collect::<String>().as_bytes(),
        )?;
        self.keep_rows(&urls.into_iter().map(|url| vec![url]).collect::<Vec<_>>())?;
        self.write_metadata()
    }

    pub(super) fn finish(&mut self, file: Upload) -> Result<()> {
        let url = file.url().to_owned();
        self.written.push(file.finish().map_err(|error| storage_failure(url, &error))?);
        Ok(())
    }

    fn keep_rows(&mut self, rows: &[Vec<String>]) -> Result<()> {
        let mut bytes = Vec::new();
        rows.iter().for_each(|row| write_row(&mut bytes, row.iter().map(Some)));
        self.keep(bytes)
    }

    /// A small result reaches the store only with the query's end, in one transaction.
    fn keep(&mut self, bytes: Vec<u8>) -> Result<()> {
        let (outcome, (number, unsent)) = (&mut self.ending.outcome, &mut self.ending.last_pieces);
        (outcome.is_kept, outcome.result_bytes) = (true, outcome.result_bytes + bytes.len() as i64);
        if outcome.result_bytes > MOST_KEPT_BYTES {
            return Fault::Limit.err(format!(
                "The server keeps a result of up to {} MiB. Give the query an OutputLocation",
                MOST_KEPT_BYTES >> 20
            ));
        }
        unsent.extend(bytes);
        let full = unsent.chunks_exact(PIECES_AT_ONCE * RESULT_PIECE_BYTES);
        let sent = unsent.len() - full.remainder().len();
        for pieces in full {
            self.session.catalog.keep_result(&self.query.id, *number, pieces)?;
            *number += PIECES_AT_ONCE as i64;
        }
        unsent.drain(..sent);
        Ok(())
    }

    fn write_metadata(&mut self) -> Result<()> {
        self.write_beside(
            ".metadata",
            &results::metadata(&self.query.id, &self.ending.outcome.columns),
        )
    }

    fn write_beside(&mut self, suffix: &str, bytes: &[u8]) -> Result<()> {
        let Some(mut file) = self.create_beside(suffix)? else { return Ok(()) };
        file.write_all(bytes).map_err(|error| storage_failure(file.url(), &error))?;
        self.finish(file)
    }

    /// Named as the result is, with this suffix. `None` if the query has no output location.
    fn create_beside(&self, suffix: &str) -> Result<Option<Upload>> {
        let Some((permit, output)) = self.admission.output.as_ref().zip(self.query.output.as_ref())
        else {
            return Ok(None);
        };
        let (start, name) = output.rsplit_once('/').unwrap_or_default();
        let is_of_table = self.query.subkind == "CREATE_TABLE_AS_SELECT";
        let place = if is_of_table {
            permit.location().child("tables")
        } else {
            Some(permit.location().clone())
        };
        let folder = place.and_then(|place| Folder::of(permit).descendant(&place));
        let folder = folder.ok_or_else(|| {
            Fault::Denied.because(format!("{start} leads to another place, or is closed to you"))
        })?;
        self.session
            .lake
            .create(&folder, &format!("{name}{suffix}"))
            .map(Some)
            .map_err(|error| storage_failure(start, &error))
    }
}
