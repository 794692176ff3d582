//! A query of nothing but literals, such as the `SELECT 1` with which a pool checks a connection. It has nothing to
//! compute, so it waits neither for a turn nor for a worker.

use lakebinder_sql_engine::OutputColumn;
use lakebinder_sql_functions::Value;
use lakebinder_sql_syntax::Type;
use lakebinder_sql_syntax::ast::{Body, ExprKind, Item, Query, Select};

/// A longer list is left to a worker, whose memory is limited.
const MAX_ITEMS: usize = 100;

pub(super) fn literal_row(query: &Query) -> Option<(Vec<OutputColumn>, Vec<Value<'_>>)> {
    let Query { with, body, order, offset: None, limit: None, .. } = query else { return None };
    let Body::Select(select) = &**body else { return None };
    let Select {
        items,
        from: None,
        filter: None,
        groups: None,
        having: None,
        qualify: None,
        windows,
        ..
    } = &**select
    else {
        return None;
    };
    let is_plain =
        items.len() <= MAX_ITEMS && with.is_empty() && order.is_empty() && windows.is_empty();
    items.iter().map(|it| literal(it).filter(|_| is_plain)).collect()
}

fn literal(item: &Item) -> Option<(OutputColumn, Value<'_>)> {
    let Item::One(expr, alias) = item else { return None };
    let (kind, value) = match &*expr.kind {
        ExprKind::Number(digits) => (Type::Integer, i64::from(digits.parse::<i32>().ok()?).into()),
        ExprKind::Text(text) => {
            (Type::Varchar(Some(text.len().try_into().ok()?)), text.as_str().into())
        }
        _ => return None,
    };
    Some((OutputColumn { name: alias.as_deref().unwrap_or("?column?").into(), kind }, value))
}
