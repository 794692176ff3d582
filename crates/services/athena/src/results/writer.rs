//! Writes a query's result into Athena's files, or keeps it in the store.

use std::io::Write;

use aws_lc_rs::digest::{Context, SHA256};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::cast;
use lakebinder_catalog::{PageRequest, Permit, QueryEnd, RESULT_PIECE_BYTES, System};
use lakebinder_lake::{Folder, Lake, Upload, Uploaded};
use lakebinder_model::{Caller, Query};
use lakebinder_sql_engine::{OutputColumn, QueryContext, Summary};
use lakebinder_sql_functions::ToArrow;
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_scan::storage_failure;
use lakebinder_sql_syntax::ast::{Show, Statement};
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError, Type};

use super::{write_batch, write_row};
use crate::job::Job;
use crate::results;
use crate::reuse::EarlierResult;

const MAX_STORED_RESULT_BYTES: i64 = 256 << 20;
const PIECES_PER_WRITE: usize = 8;
const COPIED_ROWS: usize = 100_000;

/// How Athena lays out the result of a statement.
enum Layout {
    /// A header and the rows, as CSV. The file is `None` when the store keeps the result.
    Csv { kinds: Vec<Type>, file: Option<Upload>, unsent: Vec<u8> },
    /// Lines of tab-separated values.
    Text(Vec<Vec<String>>),
    /// A count of rows, and the list of data files.
    Manifest,
}

/// Removes the files that it has written when it is dropped, unless it is told to keep them.
pub(crate) struct ResultWriter<'a> {
    system: &'a System,
    lake: &'a Lake,
    query: &'a Query,
    statement: &'a Statement,
    /// For the query's output location, if it has one.
    permit: Option<&'a Permit>,
    /// `None` before the result starts and after it ends.
    layout: Option<Layout>,
    written: Vec<Uploaded>,
    sent: Context,
    /// What the end of the query stores.
    pub ending: QueryEnd,
}

impl<'a> ResultWriter<'a> {
    pub fn new(system: &'a System, lake: &'a Lake, job: &'a Job, statement: &'a Statement) -> Self {
        Self {
            system,
            lake,
            query: &job.query,
            statement,
            permit: job.admission.output.as_ref(),
            layout: None,
            written: Vec::new(),
            sent: Context::new(&SHA256),
            ending: QueryEnd::default(),
        }
    }

    pub fn start(&mut self, columns: &[OutputColumn]) -> Result<()> {
        // Athena gives the lines of MSCK REPAIR TABLE without a column.
        let columns = if matches!(self.statement, Statement::Repair(_)) { &[] } else { columns };
        self.ending.outcome.columns =
            columns.iter().map(|it| results::column(&it.name, &it.kind)).collect();
        let names = || columns.iter().map(|it| it.name.clone());
        self.layout = Some(match self.statement {
            Statement::Query(_) => {
                self.ending.outcome.update_count = Some(0);
                let mut unsent = Vec::new();
                write_row(&mut unsent, names().map(Some));
                let kinds = columns.iter().map(|it| it.kind.clone()).collect();
                Layout::Csv { kinds, file: self.create_output_file("")?, unsent }
            }
            Statement::Insert { .. }
            | Statement::Change(_)
            | Statement::Optimize { .. }
            | Statement::Unload { .. }
            | Statement::CreateTableAs(_) => Layout::Manifest,
            Statement::Explain { .. } => Layout::Text(vec![names().collect()]),
            _ => Layout::Text(Vec::new()),
        });
        Ok(())
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match &mut self.layout {
            Some(Layout::Csv { kinds, unsent, .. }) => {
                self.ending.outcome.output_rows += batch.num_rows() as i64;
                write_batch(unsent, batch, kinds);
                self.send_csv()
            }
            Some(Layout::Text(rows)) => {
                let texts = batch.columns().iter().map(|it| cast(it, &Type::TEXT.arrow()));
                let texts = texts.collect::<Result<Vec<_>, _>>()?;
                let readers = Vec::from_iter(texts.iter().map(|it| Reader::new(it, &Type::TEXT)));
                // Athena gives each row of DESCRIBE as one value, though it names three columns.
                let is_joined = matches!(self.statement, Statement::Show(Show::Describe { .. }));
                rows.extend((0..batch.num_rows()).map(|row| {
                    let values =
                        Vec::from_iter(readers.iter().map(|it| it.get(row).text().to_owned()));
                    if is_joined { vec![values.join("\t")] } else { values }
                }));
                Ok(())
            }
            Some(Layout::Manifest) | None => {
                ErrorCode::Internal.err("The statement gave rows that it does not have")
            }
        }
    }

    /// Of the CSV that has been sent.
    pub fn digest(&self) -> Vec<u8> {
        self.sent.clone().finish().as_ref().to_vec()
    }

    /// Reads an earlier query's rows with the caller's rights. False if they cannot be read, or have been changed in their file.
    pub fn copy_rows_of(
        &mut self,
        earlier: &EarlierResult,
        caller: &Caller,
        context: &QueryContext,
    ) -> Result<bool> {
        let (system, lake, caller) =
            (self.system, self.lake, caller.doing(&["athena:GetQueryResults"]));
        let each_row = |take: &mut dyn FnMut(&[u8]) -> Result<()>| {
            let (mut request, mut line) =
                (PageRequest { token: None, limit: COPIED_ROWS }, Vec::new());
            loop {
                context.check()?;
                let page = results::page(system, lake, &caller, &earlier.id, false, &request)?;
                for row in page.rows {
                    line.clear();
                    write_row(&mut line, row);
                    take(&line)?;
                }
                request.token = page.next_token;
                if request.token.is_none() {
                    return Ok::<_, SqlError>(());
                }
            }
        };
        let mut found = Context::new(&SHA256);
        let is_read = each_row(&mut |line| {
            found.update(line);
            Ok(())
        });
        if is_read.is_err() || found.finish().as_ref() != earlier.digest {
            return Ok(false);
        }
        let mut is_header = true;
        each_row(&mut |line| match &mut self.layout {
            Some(Layout::Csv { unsent, .. }) if !std::mem::take(&mut is_header) => {
                unsent.extend(line);
                self.ending.outcome.output_rows += 1;
                if unsent.len() > RESULT_PIECE_BYTES { self.send_csv() } else { Ok(()) }
            }
            _ => Ok(()),
        })?;
        self.send_csv()?;
        if self.digest() != earlier.digest {
            return ErrorCode::Storage
                .err("The result that was being reused has changed. Run the query again");
        }
        self.ending.outcome.reused = Some(earlier.id.clone());
        Ok(true)
    }

    pub fn finish(&mut self, summary: &Summary) -> Result<()> {
        self.ending.outcome.planning_millis = summary.planning_millis;
        self.send_csv()?;
        match self.layout.take() {
            Some(Layout::Csv { file, .. }) => {
                file.map(|file| self.finish_file(file)).transpose()?;
                self.write_metadata()
            }
            Some(Layout::Text(rows)) => self.write_text(&rows),
            Some(Layout::Manifest) => {
                self.write_manifest(summary.written_rows, &summary.written_files)
            }
            None => ErrorCode::Internal.err("The statement ended a result that it had not started"),
        }
    }

    /// Keeps the written files. Call this when the query has committed, or may have.
    pub fn keep_files(&mut self) {
        self.written.clear();
    }

    fn send_csv(&mut self) -> Result<()> {
        let Some(Layout::Csv { file, unsent, .. }) = &mut self.layout else { return Ok(()) };
        let bytes = std::mem::take(unsent);
        self.sent.update(&bytes);
        let Some(file) = file else { return self.store(bytes) };
        self.ending.outcome.result_bytes += bytes.len() as i64;
        file.write_all(&bytes).map_err(|error| storage_failure(file.url(), &error))
    }

    fn write_text(&mut self, rows: &[Vec<String>]) -> Result<()> {
        self.ending.outcome.output_rows = rows.len() as i64;
        self.store_rows(rows)?;
        let lines = Vec::from_iter(rows.iter().map(|row| row.join("\t")));
        self.write_output_file("", lines.join("\n").as_bytes())?;
        if self.ending.outcome.columns.is_empty() { Ok(()) } else { self.write_metadata() }
    }

    fn write_manifest(&mut self, rows: usize, urls: &[String]) -> Result<()> {
        let outcome = &mut self.ending.outcome;
        (outcome.columns, outcome.update_count) =
            (vec![results::column("rows", &Type::BigInt)], Some(rows as i64));
        outcome.manifest =
            self.query.output.as_ref().map(|output| format!("{output}-manifest.csv"));
        outcome.output_rows = rows as i64;
        self.write_output_file(
            "-manifest.csv",
            urls.iter().flat_map(|url| [url, "\n"]).collect::<String>().as_bytes(),
        )?;
        self.store_rows(&urls.iter().map(|url| vec![url.clone()]).collect::<Vec<_>>())?;
        self.write_metadata()
    }

    fn finish_file(&mut self, file: Upload) -> Result<()> {
        let url = file.url().to_owned();
        self.written.push(file.finish().map_err(|error| storage_failure(url, &error))?);
        Ok(())
    }

    fn store_rows(&mut self, rows: &[Vec<String>]) -> Result<()> {
        let mut bytes = Vec::new();
        rows.iter().for_each(|row| write_row(&mut bytes, row.iter().map(Some)));
        self.store(bytes)
    }

    /// A small result reaches the store only with the query's end, in one transaction.
    fn store(&mut self, bytes: Vec<u8>) -> Result<()> {
        let (outcome, (number, unsent)) = (&mut self.ending.outcome, &mut self.ending.last_pieces);
        (outcome.is_kept, outcome.result_bytes) = (true, outcome.result_bytes + bytes.len() as i64);
        if outcome.result_bytes > MAX_STORED_RESULT_BYTES {
            return ErrorCode::Limit.err(format!(
                "The server keeps a result of up to {} MiB. Give the query an OutputLocation",
                MAX_STORED_RESULT_BYTES >> 20
            ));
        }
        unsent.extend(bytes);
        let full = unsent.chunks_exact(PIECES_PER_WRITE * RESULT_PIECE_BYTES);
        let sent = unsent.len() - full.remainder().len();
        for pieces in full {
            self.system.keep_result(&self.query.id, *number, pieces)?;
            *number += PIECES_PER_WRITE as i64;
        }
        unsent.drain(..sent);
        Ok(())
    }

    fn write_metadata(&mut self) -> Result<()> {
        self.write_output_file(
            ".metadata",
            &results::metadata(&self.query.id, &self.ending.outcome.columns),
        )
    }

    fn write_output_file(&mut self, suffix: &str, bytes: &[u8]) -> Result<()> {
        let Some(mut file) = self.create_output_file(suffix)? else { return Ok(()) };
        file.write_all(bytes).map_err(|error| storage_failure(file.url(), &error))?;
        self.finish_file(file)
    }

    /// Creates a file with the result's name and this suffix. `None` if the query has no output location.
    fn create_output_file(&self, suffix: &str) -> Result<Option<Upload>> {
        let Some((permit, output)) = self.permit.zip(self.query.output.as_ref()) else {
            return Ok(None);
        };
        let (start, name) = output.rsplit_once('/').unwrap_or_default();
        let is_of_table = self.query.subkind == "CREATE_TABLE_AS_SELECT";
        let location = if is_of_table {
            permit.location().child("tables")
        } else {
            Some(permit.location().clone())
        };
        let folder = location.and_then(|it| Folder::of(permit).descendant(&it));
        let folder = folder.ok_or_else(|| {
            ErrorCode::Denied
                .because(format!("{start} leads to another location, or access to it is denied"))
        })?;
        self.lake
            .encrypting(self.query.encryption.as_ref())
            .create(&folder, &format!("{name}{suffix}"))
            .map(Some)
            .map_err(|error| storage_failure(start, &error))
    }
}

impl Drop for ResultWriter<'_> {
    fn drop(&mut self) {
        // It stops at the first error, so that storage which is down does not hold up the failure.
        if let Err(error) = self.written.iter().try_for_each(|file| self.lake.delete_uploaded(file))
        {
            tracing::warn!(query = self.query.id, cause = %error, "a file of a failed query could not be removed yet");
        }
    }
}
