//! Queries and their relations.

use super::Parser;
use crate::ast::*;
use crate::error::{At, ErrorCode, Result, unsupported};
use crate::lexer::Kind;

const MAX_CUBE_COLUMNS: usize = 11;

impl Parser<'_> {
    /// Whether a query starts there, behind any number of parentheses.
    pub(super) fn sees_query(&self, ahead: usize) -> bool {
        let opened =
            (ahead..ahead + super::MAX_DEPTH).take_while(|at| self.sees_at(*at, "(")).count();
        ["select", "with", "values", "table"].iter().any(|word| self.sees_at(ahead + opened, word))
    }

    /// Tells `((SELECT 1) UNION (SELECT 2))` from `((SELECT 1) + 2)` and `((SELECT 1) a JOIN b)`.
    pub(super) fn encloses_query(&self) -> bool {
        if !self.sees("(") || !self.sees_query(0) {
            return false;
        }
        let mut unclosed = (1..).take_while(|at| self.sees_at(*at, "(")).count();
        let (mut ahead, mut open) = (1 + unclosed, unclosed);
        while unclosed > 0 && self.peek(ahead).kind != Kind::End {
            open = open + usize::from(self.sees_at(ahead, "("))
                - usize::from(self.sees_at(ahead, ")"));
            ahead += 1;
            if open < unclosed {
                let goes_on = [
                    ")",
                    "union",
                    "intersect",
                    "except",
                    "minus",
                    "order",
                    "limit",
                    "offset",
                    "fetch",
                ];
                if !goes_on.iter().any(|word| self.sees_at(ahead, word)) {
                    return false;
                }
                unclosed = open;
            }
        }
        true
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            let at = parser.at();
            if parser.sees("with function") && parser.sees_at(3, "(") && !parser.sees_at(2, "as") {
                return unsupported("WITH FUNCTION").at(at);
            }
            let with = parser.after("with", Self::named_queries)?.unwrap_or_default();
            let operators = ["union", "except", "minus"];
            let body = Box::new(
                parser.set_operation(&operators[..2 + usize::from(parser.is_redshift())], true)?,
            );
            let top = parser.take_top();
            let order = parser.order()?;
            let mut offset = parser.offset()?;
            let (limit_at, (limit, keeps_ties)) = (parser.at(), parser.limit()?);
            if keeps_ties && order.is_empty() {
                return ErrorCode::MissingOrderBy
                    .err("FETCH ... WITH TIES needs ORDER BY")
                    .at(limit_at);
            }
            if top.is_some() && limit.is_some() {
                return ErrorCode::Syntax
                    .err("A query cannot have both TOP and LIMIT")
                    .at(limit_at);
            } else if offset.is_none() {
                offset = parser.offset()?;
            }
            Ok(Query { with, body, order, offset, limit: limit.or(top), keeps_ties, at })
        })
    }

    fn named_queries(&mut self) -> Result<Vec<NamedQuery>> {
        let may_recurse = self.take("recursive");
        self.list(|parser| {
            let alias = parser.alias()?;
            parser.expect("as")?;
            Ok(NamedQuery { alias, may_recurse, query: parser.enclosed(Self::query)? })
        })
    }

    pub(super) fn order(&mut self) -> Result<Vec<SortKey>> {
        let key = |parser: &mut Self| {
            let expr = parser.expression()?;
            let is_ascending = parser.take_any(&["asc", "desc"]) != Some("desc");
            let nulls_first = parser
                .take_any(&["nulls first", "nulls last"])
                .map_or(parser.is_redshift() && !is_ascending, |it| it == "nulls first");
            Ok(SortKey { expr, is_ascending, nulls_first })
        };
        Ok(self.after("order by", |parser| parser.list(key))?.unwrap_or_default())
    }

    fn offset(&mut self) -> Result<Option<Expr>> {
        let offset = self.after("offset", Self::value)?;
        if offset.is_some() {
            self.take_any(&["rows", "row"]);
        }
        Ok(offset)
    }

    /// Also returns whether it keeps ties.
    fn limit(&mut self) -> Result<(Option<Expr>, bool)> {
        let at = self.at();
        if self.take_any(&["fetch first", "fetch next"]).is_none() {
            return if self.take("limit all") {
                Ok((None, false))
            } else {
                Ok((self.after("limit", Self::value)?, false))
            };
        }
        let is_one = self.sees("row") || self.sees("rows");
        let count = if is_one { ExprKind::Number("1".into()).at(at) } else { self.value()? };
        self.expect_any(&["rows", "row"])?;
        Ok((Some(count), self.expect_any(&["only", "with ties"])? == "with ties"))
    }

    fn set_operation(&mut self, words: &[&'static str], starts_query: bool) -> Result<Body> {
        let operand = |parser: &mut Self, starts_query| match words {
            ["intersect"] => parser.primary_query(starts_query),
            _ => parser.set_operation(&["intersect"], starts_query),
        };
        let mut left = operand(self, starts_query)?;
        while let Some(word) = self.take_any(words) {
            let operator = match word {
                "union" => SetOperator::Union,
                "except" | "minus" => SetOperator::Except,
                _ => SetOperator::Intersect,
            };
            let keeps_all = self.take_any(&["all", "distinct"]) == Some("all");
            let right = operand(self, false)?;
            match &mut left {
                Body::Set { operator: SetOperator::Union, keeps_all: same, parts }
                    if operator == SetOperator::Union && *same == keeps_all =>
                {
                    parts.push(right);
                }
                _ => {
                    self.deepen()?;
                    left = Body::Set { operator, keeps_all, parts: vec![left, right] };
                }
            }
        }
        Ok(left)
    }

    fn primary_query(&mut self, starts_query: bool) -> Result<Body> {
        if self.sees("(") {
            return self.enclosed(Self::query).map(Body::Nested);
        }
        Ok(match self.expect_any(&["select", "values", "table"])? {
            "select" if self.is_redshift() => {
                let select = self.redshift_select()?;
                self.with_top(select, starts_query)
            }
            "select" => Body::Select(Box::new(self.select()?)),
            "values" => Body::Values(self.list(Self::expression)?),
            _ => {
                let from = Some(Relation::Table(self.object_name()?));
                Body::Select(Box::new(Select {
                    items: vec![Item::All(None)],
                    from,
                    ..Select::default()
                }))
            }
        })
    }

    fn select(&mut self) -> Result<Select> {
        let mut select = Select {
            is_distinct: self.take_any(&["distinct", "all"]) == Some("distinct"),
            items: self.list(Self::item)?,
            from: self.after("from", |parser| parser.nested(Self::relations))?,
            ..Select::default()
        };
        self.select_clauses(&mut select).map(|()| select)
    }

    /// Reads from `WHERE` to `WINDOW`.
    pub(super) fn select_clauses(&mut self, select: &mut Select) -> Result<()> {
        let window = |parser: &mut Self| {
            let name = parser.lower_word()?;
            parser.expect("as")?;
            Ok((name, parser.enclosed(Self::window)?))
        };
        let mut has_distinct_sets = false;
        let groups = |parser: &mut Self| {
            has_distinct_sets = parser.take("distinct");
            let is_column = [",", ")", ""].iter().any(|it| parser.sees_at(1, it));
            parser.next += usize::from(parser.sees("all") && !is_column);
            parser.list(Self::grouping)
        };
        select.filter = self.after("where", Self::expression)?;
        select.groups = self.after("group by", groups)?;
        select.has_distinct_sets = has_distinct_sets;
        select.having = self.after("having", Self::expression)?;
        select.windows = self.after("window", |parser| parser.list(window))?.unwrap_or_default();
        Ok(())
    }

    pub(super) fn item(&mut self) -> Result<Item> {
        if self.take("*") {
            return Ok(Item::All(None));
        }
        let expr = self.expression()?;
        if self.take(". *") {
            return Ok(Item::All(Some(expr)));
        }
        let alias = match self.is_redshift() && self.take("as") {
            true => Some(self.word()),
            false => self.starts_alias().then(|| self.identifier()),
        };
        Ok(Item::One(expr, alias.transpose()?))
    }

    pub(super) fn starts_alias(&mut self) -> bool {
        let is_bare = self.sees_bare_alias();
        self.last_bare_alias = if is_bare { Some(self.next) } else { self.last_bare_alias };
        is_bare || self.take("as")
    }

    /// Whether an alias without AS comes next. LIMIT, OFFSET and others are not reserved, so the next token decides.
    fn sees_bare_alias(&self) -> bool {
        let is_count =
            self.peek(1).kind == Kind::Number || self.sees_at(1, "?") || self.sees_at(1, "all");
        let starts_clause = (self.sees("limit") || self.sees("offset")) && is_count
            || self.sees("window") && self.sees_at(2, "as")
            || [
                "fetch first",
                "fetch next",
                "tablesample",
                "match_recognize",
                "connect by",
                "start with",
                "pivot (",
                "unpivot (",
            ]
            .iter()
            .any(|it| self.sees(it));
        self.sees_identifier(0) && !starts_clause
    }

    fn grouping(&mut self) -> Result<Vec<Vec<Expr>>> {
        let at = self.at();
        if self.take("grouping sets") {
            return self.enclosed_list(Self::grouping_set);
        }
        let Some(word) = self.take_any(&["rollup", "cube"]) else {
            return Ok(vec![self.grouping_set()?]);
        };
        let parts = self.enclosed_list(Self::grouping_set)?;
        if parts.len() > MAX_CUBE_COLUMNS {
            let message = format!("ROLLUP and CUBE take at most {MAX_CUBE_COLUMNS} columns");
            return ErrorCode::TooComplex.err(message).at(at);
        }
        let chosen = |mask: usize| {
            let parts = parts.iter().enumerate().filter(|(position, _)| mask >> position & 1 == 1);
            parts.flat_map(|(_, part)| part.clone()).collect()
        };
        let masks = (0..1_usize << parts.len()).rev();
        Ok(masks
            .filter(|mask| word == "cube" || (mask + 1).is_power_of_two())
            .map(chosen)
            .collect())
    }

    fn grouping_set(&mut self) -> Result<Vec<Expr>> {
        if self.take("( )") {
            return Ok(Vec::new());
        }
        let is_enclosed = self.sees("(");
        let expr = self.expression()?;
        Ok(match *expr.kind {
            ExprKind::Row(parts) if is_enclosed => parts,
            _ => vec![expr],
        })
    }

    pub(super) fn relations(&mut self) -> Result<Relation> {
        let mut left = self.joins()?;
        while self.take(",") {
            self.deepen()?;
            let (at, right) = (self.at(), self.joins()?);
            let join = Join { kind: JoinKind::Inner, left, right, on: None, using: Vec::new(), at };
            left = Relation::Join(Box::new(join));
        }
        Ok(left)
    }

    pub(super) fn joins(&mut self) -> Result<Relation> {
        let mut left = self.sampled()?;
        loop {
            let at = self.at();
            let word = self.take_any(&["cross", "inner", "left", "right", "full", "natural"]);
            let kind = match word {
                None if !self.sees("join") => return Ok(left),
                Some("natural") => {
                    return ErrorCode::NotSupported.err("Natural join not supported").at(at);
                }
                Some("left") => JoinKind::Left,
                Some("right") => JoinKind::Right,
                Some("full") => JoinKind::Full,
                _ => JoinKind::Inner,
            };
            if kind != JoinKind::Inner {
                self.take("outer");
            }
            self.expect("join")?;
            self.deepen()?;
            let mut join =
                Join { kind, left, right: self.sampled()?, on: None, using: Vec::new(), at };
            if word != Some("cross") {
                match self.expect_any(&["on", "using"])? {
                    "on" => join.on = Some(self.expression()?),
                    _ => join.using = self.enclosed_list(Self::identifier)?,
                }
            }
            left = Relation::Join(Box::new(join));
        }
    }

    fn sampled(&mut self) -> Result<Relation> {
        let mut relation = self.primary_relation()?;
        let at = self.at();
        if let Some(words) = self.take_any(&[
            "for timestamp as of",
            "for version as of",
            "for system_time as of",
            "for system_version as of",
        ]) {
            let Relation::Table(name) = relation else {
                return ErrorCode::Syntax.err("Only a table has earlier versions").at(at);
            };
            relation = Relation::AsOf {
                name,
                is_by_time: words.contains("time"),
                point: self.expression()?,
            };
        }
        if self.starts_alias() {
            relation = Relation::Aliased(Box::new(relation), self.alias()?);
        }
        if ["match_recognize", "pivot (", "unpivot ("].iter().any(|it| self.sees(it)) {
            return unsupported(self.peek(0).written.to_uppercase()).at(self.at());
        }
        if self.take("tablesample") {
            self.expect_any(&["bernoulli", "system"])?;
            relation = Relation::Sample(Box::new(relation), self.enclosed(Self::expression)?);
        }
        Ok(relation)
    }

    fn primary_relation(&mut self) -> Result<Relation> {
        if self.is_redshift()
            && let Some(relation) = self.function_in_from()?
        {
            Ok(relation)
        } else if self.take("unnest") {
            let collections = self.enclosed_list(Self::expression)?;
            Ok(Relation::Unnest { collections, has_ordinality: self.take("with ordinality") })
        } else if self.sees("lateral (") {
            self.expect("lateral").and_then(|()| self.enclosed(Self::query)).map(Relation::Lateral)
        } else if self.sees("table (") || self.sees("json_table (") {
            unsupported("A table function").at(self.at())
        } else if self.encloses_query() {
            self.enclosed(Self::query).map(Relation::Query)
        } else if self.sees("(") {
            self.enclosed(Self::joins)
        } else {
            self.object_name().map(Relation::Table)
        }
    }

    fn alias(&mut self) -> Result<Alias> {
        let (at, name) = (self.at(), self.identifier()?.to_lowercase());
        Ok(Alias { name, columns: self.column_names()?, at })
    }

    pub(super) fn column_names(&mut self) -> Result<Option<Vec<String>>> {
        let is_list = self.sees("(") && !self.sees_query(0);
        is_list.then(|| self.enclosed_list(Self::identifier)).transpose()
    }
}
