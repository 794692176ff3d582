//! A statement's rows. Each page is a file in its folder, with the cells as PostgreSQL writes them in text.

use lakebinder_model::redshift::{DataStatement, ResultColumn, StatementResult, StatementStatus};
use lakebinder_model::{Caller, Error, Location, Result};
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_functions::redshift::to_text;
use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_syntax::redshift::PgType;
use lakebinder_sql_syntax::{ErrorCode, SqlError, Type};

use crate::{OutputColumn, Redshift, Rows};

const PAGE_BYTES: usize = 1 << 20;
const MAX_RESULT_BYTES: usize = 500 << 20;
/// About what a reply adds to the text of a cell.
const CELL_BYTES: usize = 16;

type Row = Vec<Option<String>>;

pub struct ResultPage {
    pub columns: Vec<ResultColumn>,
    pub rows: Vec<Row>,
    pub total_rows: i64,
    pub next_token: Option<String>,
}

fn page_file(statement: &DataStatement, part: usize, page: usize) -> Result<Location> {
    statement
        .folder
        .child(&format!("{part}-{page}.json"))
        .ok_or_else(|| Error::internal("A result has no folder."))
}

fn result_column(OutputColumn { name, kind }: &OutputColumn) -> ResultColumn {
    let (precision, scale) = match kind {
        Type::Decimal(precision, scale) => ((*precision).into(), (*scale).into()),
        Type::Varchar(_) | Type::Char(_) => (PgType::modifier(kind) - 4, 0),
        Type::TinyInt | Type::SmallInt => (5, 0),
        Type::Integer => (10, 0),
        Type::BigInt => (19, 0),
        _ => (0, 0),
    };
    ResultColumn { name: name.clone(), type_name: PgType::of(kind).name.into(), precision, scale }
}

impl Redshift {
    /// Also gives the number of rows.
    pub(super) fn store_result(
        &self,
        statement: &DataStatement,
        part: usize,
        mut rows: Rows,
        zone: Zone,
    ) -> Result<(i64, StatementResult), SqlError> {
        let (permit, columns) = (self.system.permit_results(statement)?, rows.columns().to_vec());
        let (mut page, mut pages, mut count, mut bytes, mut stored_bytes) =
            (Vec::<Row>::new(), 0, 0, 0, 0);
        let mut store = |page: &[Row]| -> Result<()> {
            let failure = |cause| Error::internal("A result cannot be stored.").caused_by(cause);
            let text = serde_json::to_vec(page).map_err(|it| failure(it.into()))?;
            if pages == 0 {
                self.provide_folder(&statement.folder).map_err(|it| Error::internal(it.message))?;
            }
            self.engine
                .lake()
                .write(&permit, &page_file(statement, part, pages)?, &text)
                .map_err(failure)?;
            pages += 1;
            Ok(())
        };
        while let Some(batch) = rows.next(u64::MAX)? {
            let readers = Vec::from_iter(
                batch
                    .columns()
                    .iter()
                    .zip(&columns)
                    .map(|(array, it)| (Reader::new(array, &it.kind), &it.kind)),
            );
            for at in 0..batch.num_rows() {
                if bytes - stored_bytes >= PAGE_BYTES {
                    store(&std::mem::take(&mut page))?;
                    stored_bytes = bytes;
                }
                let cell = |(reader, kind): &(Reader<'_>, &Type)| {
                    Some(reader.get(at))
                        .filter(|it| !it.is_null())
                        .map(|it| to_text(&it, kind, zone))
                        .transpose()
                };
                let row: Row = readers.iter().map(cell).collect::<Result<_, _>>()?;
                bytes +=
                    row.iter().flatten().map(String::len).sum::<usize>() + row.len() * CELL_BYTES;
                if bytes > MAX_RESULT_BYTES {
                    return ErrorCode::Limit.err(format!(
                        "A result of the Data API takes at most {} MiB",
                        MAX_RESULT_BYTES >> 20
                    ));
                }
                page.push(row);
                count += 1;
            }
        }
        store(&page)?;
        Ok((
            count,
            StatementResult {
                columns: columns.iter().map(result_column).collect(),
                pages,
                bytes: bytes as i64,
            },
        ))
    }

    /// `part` counts from 1, and is given for a batch.
    pub fn statement_result(
        &self,
        caller: &Caller,
        (id, part): (&str, Option<usize>),
        token: Option<&str>,
        is_csv: bool,
    ) -> Result<ResultPage> {
        let (statement, permit) = self.system.redshift().open_statement(caller, id)?;
        if statement.is_batch != part.is_some() {
            return Err(Error::invalid(
                "The results of a batch, and only those, are read by the ids of its SubStatements.",
            ));
        } else if statement.is_csv != is_csv {
            return Err(Error::invalid(
                "GetStatementResultV2 reads the results whose ResultFormat is CSV, and GetStatementResult the others.",
            ));
        }
        let at = part.map_or(0, |it| it.wrapping_sub(1));
        let finished = statement.parts.get(at).filter(|it| it.status == StatementStatus::Finished);
        let Some((total_rows, result)) =
            finished.and_then(|it| Some((it.rows, it.result.as_ref()?)))
        else {
            return Err(Error::not_found(
                "Query does not have result. Please check query status with DescribeStatement.",
            ));
        };
        let page = token.map_or(Some(0), |it| it.parse().ok()).filter(|it| *it < result.pages);
        let page =
            page.ok_or_else(|| Error::invalid("The NextToken is not one of this result."))?;
        let failure = |cause| Error::internal("A result cannot be read.").caused_by(cause);
        let text = self
            .engine
            .lake()
            .read(&permit, &page_file(&statement, at, page)?, u64::MAX)
            .map_err(failure)?;
        Ok(ResultPage {
            columns: result.columns.clone(),
            rows: serde_json::from_slice(&text).map_err(|it| failure(it.into()))?,
            total_rows,
            next_token: (page + 1 < result.pages).then(|| (page + 1).to_string()),
        })
    }
}
