//! The parts of a query that only Redshift has.

use crate::ast::*;
use crate::error::{At, ErrorCode, Result, unsupported};
use crate::parser::Parser;

/// They give several rows. The planner has each as a function that gives an array.
pub(super) const ROW_FUNCTIONS: [&str; 4] =
    ["unnest", "generate_series", "generate_subscripts", "_pg_expandarray"];
/// These functions are system tables.
const TABLE_FUNCTIONS: [&str; 2] = ["pg_get_late_binding_view_cols", "pg_get_keywords"];

pub(super) fn unnested_name(number: usize) -> String {
    format!("{UNNESTED}{number}")
}

impl Parser<'_> {
    /// Reads from after `SELECT` to the end of `FROM`.
    pub(in crate::parser) fn redshift_select(&mut self) -> Result<Select> {
        let (at, takes_into) = (self.at(), std::mem::take(&mut self.gathered.takes_into));
        let mut top = self.top()?;
        if self.sees("distinct on") {
            return unsupported("DISTINCT ON").at(at);
        }
        let is_distinct = self.take_any(&["distinct", "all"]) == Some("distinct");
        top = top.or(self.top()?);

        let outer = self.gathered.unnested.replace(Vec::new());
        let items = self.list(Self::item);
        let collections = self.gathered.unnested.take().unwrap_or_default();
        let items = items?;
        if takes_into && self.take("into") {
            let is_temporary = self.take_any(&["temporary", "temp"]).is_some();
            self.take("table");
            self.gathered.into = Some((is_temporary, self.object_name()?));
        }
        let mut from = self.after("from", |parser| parser.nested(Self::relations))?;
        if !collections.is_empty() {
            let columns = Some((1..=collections.len()).map(unnested_name).collect());
            let rows = Relation::Unnest { collections, has_ordinality: false };
            let right =
                Relation::Aliased(rows.into(), Alias { name: UNNESTED.into(), columns, at });
            from = Some(match from {
                Some(left) => {
                    let join = Join {
                        kind: JoinKind::Inner,
                        left,
                        right,
                        on: None,
                        using: Vec::new(),
                        at,
                    };
                    Relation::Join(join.into())
                }
                None => right,
            });
        }
        let mut select = Select { is_distinct, items, from, ..Select::default() };
        self.select_clauses(&mut select)?;
        select.qualify = self.after("qualify", Self::expression)?;
        if self.sees("connect by") || self.sees("start with") {
            return unsupported("CONNECT BY").at(self.at());
        }
        (self.gathered.unnested, self.gathered.top) = (outer, top);
        Ok(select)
    }

    fn top(&mut self) -> Result<Option<Expr>> {
        let at = self.at();
        let count = self.after("top", Self::integer::<u64>)?;
        Ok(count.map(|it| ExprKind::Number(it.to_string()).at(at)))
    }

    /// `TOP` limits a `SELECT` by itself after the query's `ORDER BY`, and one in a set operation before it.
    pub(in crate::parser) fn with_top(&mut self, select: Select, starts_query: bool) -> Body {
        let (body, at) = (Body::Select(select.into()), self.at());
        let goes_on = ["union", "intersect", "except", "minus"].iter().any(|it| self.sees(it));
        match self.gathered.top.take_if(|_| goes_on || !starts_query) {
            Some(top) => Body::Nested(Query { limit: Some(top), ..Query::of(body, at) }),
            None => body,
        }
    }

    /// Comes right after a query's body.
    pub(in crate::parser) fn take_top(&mut self) -> Option<Expr> {
        self.gathered.top.take()
    }

    pub(in crate::parser) fn function_in_from(&mut self) -> Result<Option<Relation>> {
        let at = self.at();
        if self.sees("lateral") {
            return Ok(None);
        }
        let Some(name) = self.function_name()? else { return Ok(None) };
        let arguments = if self.sees(")") { Vec::new() } else { self.list(Self::expression)? };
        self.expect(")")?;
        let has_ordinality = self.take("with ordinality");
        let alias = self.starts_alias().then(|| self.identifier()).transpose()?;
        // A column may be given with its type.
        let column = |parser: &mut Self| {
            let name = parser.identifier()?;
            (!parser.sees(",") && !parser.sees(")")).then(|| parser.redshift_type()).transpose()?;
            Ok(name)
        };
        let columns = self.sees("(").then(|| self.enclosed_list(column)).transpose()?;
        let mut alias = Alias { name: alias.unwrap_or(name.clone()), columns, at };
        let relation = if TABLE_FUNCTIONS.contains(&name.as_str()) {
            Relation::Table(ObjectName { parts: vec!["pg_catalog".into(), name], at })
        } else if ROW_FUNCTIONS.contains(&name.as_str()) {
            let own =
                [alias.name.clone()].into_iter().chain(has_ordinality.then(|| "ordinality".into()));
            alias.columns.get_or_insert(own.collect());
            Relation::Unnest {
                collections: vec![ExprKind::call(&name, arguments).at(at)],
                has_ordinality,
            }
        } else {
            return ErrorCode::FunctionNotFound
                .err(format!("The function {name} gives no rows"))
                .at(at);
        };
        Ok(Some(Relation::Aliased(relation.into(), alias)))
    }

    /// Also reads `SELECT INTO`, and then gives whether its table is temporary, and its name.
    pub(super) fn query_or_into(&mut self) -> Result<(Query, Option<(bool, ObjectName)>)> {
        self.gathered.takes_into = self.sees("select");
        Ok((self.query()?, self.gathered.into.take()))
    }
}
