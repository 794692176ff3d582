//! The statements that change or maintain the rows of a table.

use lakebinder_model::RewriteSettings;

use super::Parser;
use crate::ast::{Alias, Expr, MergeClause, ObjectName, RowAction, RowChange, Statement};
use crate::error::Result;

impl Parser<'_> {
    pub(super) fn delete(&mut self) -> Result<RowChange> {
        self.expect("from")?;
        let (table, alias) = self.changed_table()?;
        Ok(RowChange::delete(table, alias, self.after("where", Self::expression)?))
    }

    pub(super) fn update(&mut self) -> Result<RowChange> {
        let (table, alias) = self.changed_table()?;
        let clauses =
            vec![MergeClause { condition: None, at: self.at(), action: self.assignments()? }];
        Ok(RowChange {
            table,
            alias,
            source: None,
            condition: self.after("where", Self::expression)?,
            clauses,
            is_merge: false,
        })
    }

    pub(super) fn merge(&mut self) -> Result<RowChange> {
        self.expect("into")?;
        let (table, alias) = self.changed_table()?;
        self.expect("using")?;
        let source = Some(self.nested(Self::joins)?);
        self.expect("on")?;
        let (condition, mut clauses) = (Some(self.expression()?), vec![self.merge_clause()?]);
        while self.sees("when") {
            clauses.push(self.merge_clause()?);
        }
        Ok(RowChange { table, alias, source, condition, clauses, is_merge: true })
    }

    pub(super) fn optimize(&mut self) -> Result<Statement> {
        let table = self.hive_name()?;
        self.expect("rewrite data using bin_pack")?;
        let condition = self.after("where", Self::expression)?;
        Ok(Statement::Optimize { table, condition, settings: RewriteSettings::default() })
    }

    pub(super) fn changed_table(&mut self) -> Result<(ObjectName, Option<Alias>)> {
        let (table, at) = (self.object_name()?, self.at());
        let has_alias = self.take("as") || self.sees_identifier(0) && !self.sees("set");
        let name = has_alias.then(|| self.identifier()).transpose()?;
        Ok((table, name.map(|it| Alias { name: it.to_lowercase(), columns: None, at })))
    }

    pub(super) fn assignments(&mut self) -> Result<RowAction> {
        let assignment = |parser: &mut Self| -> Result<(String, Expr)> {
            let column = parser.identifier()?;
            parser.expect("=")?;
            Ok((column, parser.expression()?))
        };
        self.expect("set")?;
        let all =
            if self.sees("(") { self.enclosed_list(assignment) } else { self.list(assignment) }?;
        let (columns, values) = all.into_iter().unzip();
        Ok(RowAction::Update { columns, values })
    }

    fn merge_clause(&mut self) -> Result<MergeClause> {
        let at = self.at();
        self.expect("when")?;
        let is_matched = self.expect_any(&["matched", "not matched"])? == "matched";
        let condition = self.after("and", Self::expression)?;
        self.expect("then")?;
        let action =
            match self.expect_any(if is_matched { &["update", "delete"] } else { &["insert"] })? {
                "update" => self.assignments()?,
                "delete" => RowAction::Delete,
                _ => {
                    let columns = self.column_names()?;
                    self.expect("values")?;
                    RowAction::Insert { columns, values: self.enclosed_list(Self::expression)? }
                }
            };
        Ok(MergeClause { condition, action, at })
    }
}
