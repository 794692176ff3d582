//! Migration 10: indexes the audit of an older store by resource.

use lakebinder_model::{Change, ChangeRecord, Name, Result, Subject, Touched};

use crate::Writer;
use crate::audit::{CHANGE, COPY};
use crate::audit_index::IndexKeys;
use crate::codec::{decode, encode};
use crate::sql::params;

const ROWS_PER_BATCH: usize = 2000;

/// Batches of calls are most of an audit, and are indexed without being decoded so that the upgrade is short.
pub(crate) fn index_audit(tx: &Writer<'_>) -> Result<()> {
    let sql = "SELECT id, account, recorded_at, kind, CASE WHEN kind <= ?3 THEN body ELSE ?4 END \
               FROM changes WHERE id > ?1 ORDER BY id LIMIT ?2";
    let mut after = 0;
    loop {
        let rows = tx.sql.all(sql, params![after, ROWS_PER_BATCH, COPY, Vec::new()], |row| {
            let kind = row.int(3)?;
            let record = match kind {
                CHANGE | COPY => decode::<ChangeRecord>(row.blob(4)?).ok(),
                _ => None,
            };
            Ok((row.int(0)?, row.account(1)?, row.time(2)?, kind, record))
        })?;
        let Some(last) = rows.last() else { return Ok(()) };
        after = last.0;
        let (mut index, mut bodies) = (Vec::new(), Vec::new());
        for (id, account, time, kind, mut record) in rows {
            if let Some(record) = &mut record
                && let Some(touched) = resources_from_names(&record.change)
            {
                record.change.touched = Some(touched);
                bodies.push(params![id, encode(record)]);
            }
            let keys =
                record.map_or_else(IndexKeys::anything, |it| IndexKeys::of_change(&it.change));
            index.extend(keys.rows(account, kind, (time, id)));
        }
        tx.insert_index_rows(&index)?;
        tx.sql.execute_each("UPDATE changes SET body = ?2 WHERE id = ?1", &bodies)?;
    }
}

/// These changes had some of their resources only in `names`.
fn resources_from_names(change: &Change) -> Option<Vec<Touched>> {
    let touched = |object: &str| {
        let (database, table) = object.split_once('.').unwrap_or((object, ""));
        let [database, table] = [database, table].map(|it| Name::parse(it).ok());
        Touched { account: change.account, database, table }
    };
    match (change.subject, &change.table, &change.names[..]) {
        (Subject::Grant | Subject::OptIn, _, names) => {
            Some(names.iter().map(|it| touched(object_in(it).unwrap_or_default())).collect())
        }
        (Subject::LfTagAssignment, _, [first, ..]) => Some(vec![touched(object_in(first)?)]),
        (Subject::Table, Some(table), [moved_from]) if moved_from.contains('.') => {
            let database = change.database.as_ref()?;
            Some(vec![touched(&format!("{database}.{table}")), touched(moved_from)])
        }
        _ => None,
    }
}

/// `DATABASE` or `DATABASE.TABLE`, from words such as "... on columns a, b of sales.orders".
fn object_in(words: &str) -> Option<&str> {
    words.match_indices(" on").find_map(|(at, on)| {
        let rest = words[at + on.len()..].strip_prefix(' ')?;
        let starts = |start: &str| rest.strip_prefix(start);
        ["table ", "database ", "all tables of "]
            .into_iter()
            .find_map(starts)
            .or_else(|| Some(starts("all columns of ")?.split_once(" but ")?.0))
            .or_else(|| Some(starts("columns ").or(starts("filter "))?.rsplit_once(" of ")?.1))
    })
}

#[cfg(test)]
mod tests {
    use super::object_in;

    #[test]
    fn each_wording_gives_its_object() {
        for (resource, object) in [
            ("table db.t", Some("db.t")),
            ("database db", Some("db")),
            ("all tables of db", Some("db")),
            ("columns a, date of birth of db.t", Some("db.t")),
            ("all columns of db.t but ssn", Some("db.t")),
            ("filter eu of db.t", Some("db.t")),
            ("tables tagged a=b", None),
            ("the catalog", None),
        ] {
            assert_eq!(object_in(&format!("who: [SELECT], grantable [], on {resource}")), object);
            assert_eq!(object_in(&format!("key=on and on on {resource}")), object);
        }
    }
}
